//! Another sender's history comes in. Its deliveries are finished from the start, so nothing is sent.

use std::collections::{HashMap, HashSet};

use super::accept::{Route, array_text};
use crate::model::{AppId, Attempt, DeliveryId, Ending, EventId, EventOptions, Status, Time};
use crate::store::check::ONCE_FINISHED;
use crate::store::packing::{pack_answer, pack_payload};
use crate::store::{NoColumns, Result, Statement, Tally, Transaction, WHOLE_APP, column};
use crate::svix::key_of_uid;
use crate::{row, sql};

pub struct PastEvent {
    pub id: EventId,
    pub imported_id: String,
    pub uid: Option<String>,
    pub name: String,
    /// None if it has been erased.
    pub payload: Option<String>,
    pub expires_at: Option<Time>,
    pub options: EventOptions,
    pub deliveries: Vec<PastDelivery>,
}

pub struct PastDelivery {
    pub route: Route,
    /// At least one, oldest first, each with whether it was manual.
    pub attempts: Vec<(Attempt, bool)>,
}

pub struct Imported {
    pub made: usize,
    /// Events that were here already, and have had more attempts since.
    pub changed: usize,
}

row! {
    struct Known {
        id: DeliveryId,
        is_finished: bool,
        attempt_number: i32,
        status: Status,
        reason: Option<String>,
    }
}

/// A delivery that is new, or has attempts that are.
struct Grown<'a> {
    id: DeliveryId,
    event: &'a PastEvent,
    delivery: &'a PastDelivery,
    known_attempts: usize,
    ending: Ending,
}

impl PastDelivery {
    fn ending(&self) -> Ending {
        match self.attempts.last().and_then(|(last, _)| last.http_status) {
            _ if self.attempts.iter().any(|(attempt, _)| attempt.succeeded()) => Ending::Delivered,
            Some(status) => Ending::Failed(format!("HTTP {status}")),
            None => Ending::Failed("no answer".to_owned()),
        }
    }
}

/// Adds what is not here yet, so the same events can be given again. Each must be given once in a call.
pub async fn import(transaction: &Transaction, app: AppId, events: &[PastEvent]) -> Result<Imported> {
    const DELIVERIES: Statement<Known> = sql!(Known => "
        SELECT delivery.* FROM unnest($2::uuid[]) AS event CROSS JOIN LATERAL (
            SELECT id, is_finished, attempt_number, status, reason FROM deliveries
            WHERE app_id = $1 AND id BETWEEN event AND last_delivery_id(event) OFFSET 0) AS delivery");
    let lock = sql!("SELECT FROM pg_advisory_xact_lock(hashtext('hookhaul import'), hashtext($1::uuid::text))");
    transaction.execute(lock, &[&app]).await?;
    let find =
        sql!(EventId => "SELECT id FROM events WHERE app_id = $1 AND id = ANY($2) ORDER BY id FOR NO KEY UPDATE");
    let old = transaction.query(find, &[&app, &column(events, |event| event.id)]).await?;
    let known = transaction.query(DELIVERIES, &[&app, &old]).await?;
    let known: HashMap<DeliveryId, Known> = known.into_iter().map(|delivery| (delivery.id, delivery)).collect();

    let (mut tally, mut new, mut grown) = (Tally::default(), Vec::new(), Vec::new());
    for event in events {
        if !old.contains(&event.id) {
            tally.of(app, WHOLE_APP, event.id).count_event(&event.name);
            new.push(event);
        }
        grown.extend(event.deliveries.iter().filter_map(|delivery| grow(app, event, delivery, &known, &mut tally)));
    }
    insert_events(transaction, app, &new).await?;
    replace_deliveries(transaction, app, &grown, &old).await?;
    tally.save(transaction).await?;
    let changed: HashSet<EventId> = grown.iter().map(|it| it.event.id).filter(|id| old.contains(id)).collect();
    Ok(Imported { made: new.len(), changed: changed.len() })
}

/// None if there is nothing to add, or if the delivery has been taken up here.
fn grow<'a>(
    app: AppId,
    event: &'a PastEvent,
    delivery: &'a PastDelivery,
    known: &HashMap<DeliveryId, Known>,
    tally: &mut Tally,
) -> Option<Grown<'a>> {
    let id = event.id.delivery_to(delivery.route.number);
    let (known, mut ending) = (known.get(&id), delivery.ending());
    let known_attempts = known.map_or(0, |known| known.attempt_number as usize);
    if known.is_some_and(|known| !known.is_finished) || known_attempts >= delivery.attempts.len() {
        return None;
    }
    let counts = tally.of(app, delivery.route.endpoint, event.id);
    match known {
        Some(known) => {
            counts.count_ending(&Ending::from_parts(known.status, known.reason.clone()), -1);
            ending = if known.status == Status::Delivered { Ending::Delivered } else { ending };
        }
        None => {
            counts.count_event(&event.name);
            counts.deliveries += 1;
        }
    }
    counts.count_ending(&ending, 1);
    delivery.attempts[known_attempts..].iter().for_each(|(attempt, _)| counts.count_attempt(attempt));
    Some(Grown { id, event, delivery, known_attempts, ending })
}

async fn insert_events(transaction: &Transaction, app: AppId, events: &[&PastEvent]) -> Result<()> {
    const INSERT: Statement<NoColumns> = sql!("
        WITH event AS (
            SELECT * FROM unnest($2::uuid[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::bytea[], $9::integer[],
                                 $10::text[], $11::text[], $12::text[], $13::timestamptz[])
                AS event (id, imported_id, uid, key, name, routed, payload, bytes, content_type, channels, tags, expires_at)),
        uids AS (
            INSERT INTO idempotency_keys (app_id, key, event_id, fingerprint, filtered_count)
            SELECT $1, key, id, '', 0 FROM event WHERE key IS NOT NULL ORDER BY key COLLATE \"C\" ON CONFLICT DO NOTHING),
        expiries AS (
            INSERT INTO payload_expiries (event_id, app_id, expires_at)
            SELECT id, $1, expires_at FROM event WHERE expires_at IS NOT NULL ON CONFLICT DO NOTHING)
        INSERT INTO events (app_id, id, imported_id, uid, name, routed, payload, unpacked_bytes, erased_at, content_type, channels, tags)
        SELECT $1, id, imported_id, uid, name, routed::integer[], payload, nullif(bytes, length(payload)),
               CASE WHEN payload IS NULL THEN now() END, content_type, channels::text[], tags::text[]
        FROM event");
    let payloads = column(events, |event| event.payload.as_ref().map(|text| pack_payload(text.as_bytes())));
    transaction
        .execute(
            INSERT,
            &[
                &app,
                &column(events, |event| event.id),
                &column(events, |event| &event.imported_id),
                &column(events, |event| &event.uid),
                &column(events, |event| event.uid.as_deref().map(key_of_uid)),
                &column(events, |event| &event.name),
                &column(events, |event| Route::numbers(&column(&event.deliveries, |delivery| delivery.route))),
                &column(&payloads, Option::as_deref),
                &column(events, |event| event.payload.as_ref().map(|text| text.len() as i32)),
                &column(events, |event| &event.options.content_type),
                &column(events, |event| array_text(&event.options.channels)),
                &column(events, |event| array_text(&event.options.tags)),
                &column(events, |event| event.expires_at),
            ],
        )
        .await
        .map(drop)
}

async fn replace_deliveries(transaction: &Transaction, app: AppId, grown: &[Grown<'_>], old: &[EventId]) -> Result<()> {
    const TAKE: Statement<NoColumns> = sql!(ONCE_FINISHED, "
        WITH taken AS (DELETE FROM finished WHERE app_id = $1 AND id = $2 RETURNING *),
        unfolded AS (
            INSERT INTO attempts (delivery_id, number, manual, started_at, response_time_ms, http_status, url, answer)
            SELECT id, 1, false, started_at, response_time_ms, http_status, url, answer FROM taken WHERE started_at IS NOT NULL)
        UPDATE events SET routed = array_remove(routed, $3::integer) || $3::integer WHERE app_id = $1 AND id = event_of($2)");
    const INSERT: Statement<NoColumns> = sql!(ONCE_FINISHED, "
        WITH deliveries AS (
            INSERT INTO finished (app_id, id, endpoint_id, event_name, attempt_number, status, reason, finished_at)
            SELECT $1, * FROM unnest($2::uuid[], $3::uuid[], $4::text[], $5::integer[], $6::text[], $7::text[], $8::timestamptz[]))
        INSERT INTO attempts (delivery_id, number, manual, started_at, response_time_ms, http_status, error, url, answer)
        SELECT * FROM unnest($9::uuid[], $10::integer[], $11::boolean[], $12::timestamptz[], $13::integer[], $14::integer[],
                             $15::text[], $16::text[], $17::bytea[])");
    for it in grown.iter().filter(|it| old.contains(&it.event.id)) {
        transaction.execute(TAKE, &[&app, &it.id, &it.delivery.route.number]).await?;
    }
    let mut attempts: Vec<(DeliveryId, i32, bool, &Attempt)> = Vec::new();
    for it in grown {
        let numbered = it.delivery.attempts.iter().zip(1..).skip(it.known_attempts);
        attempts.extend(numbered.map(|((attempt, manual), number)| (it.id, number, *manual, attempt)));
    }
    transaction
        .execute(
            INSERT,
            &[
                &app,
                &column(grown, |it| it.id),
                &column(grown, |it| it.delivery.route.endpoint),
                &column(grown, |it| &it.event.name),
                &column(grown, |it| it.delivery.attempts.len() as i32),
                &column(grown, |it| it.ending.status()),
                &column(grown, |it| it.ending.reason()),
                &column(grown, |it| it.delivery.attempts.last().map(|(last, _)| last.started_at)),
                &column(&attempts, |it| it.0),
                &column(&attempts, |it| it.1),
                &column(&attempts, |it| it.2),
                &column(&attempts, |it| it.3.started_at),
                &column(&attempts, |it| it.3.response_time_ms),
                &column(&attempts, |it| it.3.http_status),
                &column(&attempts, |it| &it.3.error),
                &column(&attempts, |it| &it.3.url),
                &column(&attempts, |it| it.3.response_body.as_deref().map(|body| pack_answer("", body, None))),
            ],
        )
        .await
        .map(drop)
}
