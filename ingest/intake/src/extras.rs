//! What Svix's API can ask of an event, and no other way in.

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::check_idempotency_key;
use hookhaul_shared::model::{EndpointId, Time, check_uid};
use hookhaul_shared::sql;
use hookhaul_shared::store::transitions::{Dedupe, NewEvent};
use hookhaul_shared::store::{self, NoColumns, Statement, Transaction, column};
use hookhaul_shared::svix::{KEPT_FOR_HOURS, KEPT_FOR_MINUTES, key_of_uid};

use crate::offer::Offer;

#[derive(Clone, Default)]
pub struct Extras {
    /// The publisher's own name for it, which no other event of the app may have.
    pub uid: Option<String>,
    /// When its payload goes, if that is before the event does.
    pub expires_at: Option<Time>,
    /// No other is offered it.
    pub only_endpoint: Option<EndpointId>,
    /// The uid by which the app was found, and which it must still have.
    pub app_uid: Option<String>,
}

impl Offer {
    /// A repeat under this key gets the first receipt, whatever it holds.
    pub fn once_under(mut self, key: Option<String>) -> Result<Self> {
        check_idempotency_key(key.as_deref())?;
        let Some(key) = key else { return Ok(self) };
        let is_made_up = key.starts_with("auto_");
        self.idempotency_key = (!is_made_up).then(|| key.clone());
        self.dedupe = Some(Dedupe { key, fingerprint: if is_made_up { KEPT_FOR_MINUTES } else { KEPT_FOR_HOURS } });
        Ok(self)
    }

    pub fn with(self, extras: Extras) -> Result<Self> {
        extras.uid.as_deref().map_or(Ok(()), check_uid)?;
        Ok(Self { extras, ..self })
    }
}

impl Extras {
    pub(crate) fn uid_taken(&self) -> Option<Error> {
        let uid = self.uid.as_ref()?;
        Some(Error::conflict(format!("`{uid}` is already that of another message")).of_field("uid"))
    }
}

pub(crate) fn has_any(event: &NewEvent) -> bool {
    event.uid.is_some() || event.expires_at.is_some()
}

/// Returns the place of an event whose uid is another's.
pub(crate) async fn store(transaction: &Transaction, events: &[&NewEvent]) -> store::Result<Option<usize>> {
    const GIVEN: &str = "unnest($1::uuid[], $2::uuid[], $3::text[]) WITH ORDINALITY AS new (app, event, key, place)";
    const TAKE: Statement<NoColumns> = sql!(
        "
        INSERT INTO idempotency_keys (app_id, key, event_id, fingerprint, filtered_count)
        SELECT app, key, event, '', 0 FROM ",
        GIVEN,
        " WHERE key IS NOT NULL ORDER BY app, key COLLATE \"C\" ON CONFLICT DO NOTHING"
    );
    const LOSER: Statement<i64> = sql!(i64 => "
        SELECT place FROM ", GIVEN, " WHERE event <> (SELECT event_id FROM idempotency_keys WHERE app_id = app AND key = new.key) LIMIT 1");
    const EXPIRE: Statement<NoColumns> = sql!("
        INSERT INTO payload_expiries (app_id, event_id, expires_at)
        SELECT * FROM unnest($1::uuid[], $2::uuid[], $3::timestamptz[]) AS new (app, event, at) WHERE at IS NOT NULL ON CONFLICT DO NOTHING");
    let (apps, ids) = (column(events, |event| event.app), column(events, |event| event.id));
    if events.iter().any(|event| event.expires_at.is_some()) {
        transaction.execute(EXPIRE, &[&apps, &ids, &column(events, |event| event.expires_at)]).await?;
    }
    let keys = column(events, |event| event.uid.as_deref().map(key_of_uid));
    let wanted = keys.iter().flatten().count() as u64;
    if wanted == 0 || transaction.execute(TAKE, &[&apps, &ids, &keys]).await? == wanted {
        return Ok(None);
    }
    Ok(transaction.query_opt(LOSER, &[&apps, &ids, &keys]).await?.map(|place| place as usize - 1))
}
