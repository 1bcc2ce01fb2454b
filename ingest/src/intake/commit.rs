//! One commit of events: their idempotency keys, the events whose keys were new, and then the tickets.

use std::collections::HashMap;

use hookhaul_shared::broker::Ticket;
use hookhaul_shared::context::Context;
use hookhaul_shared::model::{AppId, EndpointNumber, EventId, Time};
use hookhaul_shared::store::transitions::{self, Acceptance, NewEvent, Route};
use hookhaul_shared::store::{StoreError, Transaction, column};
use sha2::{Digest, Sha256};

use super::Receipt;

/// Nothing was written.
pub enum Failure {
    Stale(Vec<AppId>),
    /// By index in the events.
    KeyReused(usize),
    Store(StoreError),
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

/// Returns a receipt for each event, in order. Events that are `one_request` stand or fall together,
/// so finding one of them stored shows that an earlier commit went through, and only its answer was lost.
pub async fn commit(context: &Context, events: &[&NewEvent], one_request: bool) -> Result<Vec<Receipt>, Failure> {
    let has_keys = events.iter().any(|event| event.idempotency_key.is_some());
    let transaction = if has_keys { Some(context.database.transaction().await?) } else { None };
    let mut repeats = match &transaction {
        Some(transaction) => take_keys(transaction, events).await?,
        None => HashMap::new(),
    };
    let new: Vec<&NewEvent> = events.iter().copied().filter(|event| !repeats.contains_key(&event.id)).collect();
    let accepted = match &transaction {
        Some(transaction) => transitions::accept(transaction, &new).await,
        None => transitions::accept(&context.database.connection().await?, &new).await,
    };
    let due_at = match accepted {
        Ok(Acceptance::Stale(apps)) => return Err(Failure::Stale(apps)),
        Ok(Acceptance::Stored { due_at }) => {
            if let Some(transaction) = transaction {
                transaction.commit().await?;
            }
            due_at
        }
        Err(error) if one_request && (error.violates("events_pkey") || error.violates("work_pkey")) => Time::UNIX_EPOCH,
        Err(error) => return Err(error.into()),
    };

    context
        .tickets
        .send(new.iter().flat_map(|event| &event.routed).map(|route| Ticket { endpoint: route.endpoint, due_at }));
    let first_receipt = |event: &NewEvent| {
        Receipt::new(event.id, event.routed.iter().map(|route| route.number), event.filtered.len(), false)
    };
    Ok(events.iter().map(|event| repeats.remove(&event.id).unwrap_or_else(|| first_receipt(event))).collect())
}

fn fingerprint(event: &NewEvent) -> Vec<u8> {
    Sha256::new().chain_update(&event.name).chain_update([0]).chain_update(&event.payload).finalize().to_vec()
}

/// Returns the first answer for each event that repeats an earlier one. Keys go in sorted, so that two
/// replicas cannot deadlock, and are read in a second statement, which sees a winner that the first waited for.
async fn take_keys(transaction: &Transaction, events: &[&NewEvent]) -> Result<HashMap<EventId, Receipt>, Failure> {
    const INSERT: &str = "
        INSERT INTO idempotency_keys (app_id, key, event_id, fingerprint, routed, filtered_count)
        SELECT app, key, event, fingerprint, routed::integer[], filtered
        FROM unnest($1::uuid[], $2::text[], $3::uuid[], $4::bytea[], $5::text[], $6::integer[])
            AS new (app, key, event, fingerprint, routed, filtered)
        ON CONFLICT DO NOTHING";
    const WINNERS: &str = "
        SELECT place, winner.* FROM unnest($1::uuid[], $2::text[]) WITH ORDINALITY AS new (app, key, place)
        CROSS JOIN LATERAL (SELECT * FROM idempotency_keys WHERE app_id = new.app AND key = new.key LIMIT 1) AS winner";

    let mut keyed: Vec<(usize, &NewEvent)> =
        events.iter().copied().enumerate().filter(|(_, event)| event.idempotency_key.is_some()).collect();
    keyed.sort_by_key(|(_, event)| (event.app, &event.idempotency_key));
    let (apps, keys) = (column(&keyed, |(_, event)| event.app), column(&keyed, |(_, event)| &event.idempotency_key));
    let fingerprints = column(&keyed, |(_, event)| fingerprint(event));
    let inserted = transaction
        .execute(
            INSERT,
            &[
                &apps,
                &keys,
                &column(&keyed, |(_, event)| event.id),
                &fingerprints,
                &column(&keyed, |(_, event)| Route::numbers(&event.routed)),
                &column(&keyed, |(_, event)| event.filtered.len() as i32),
            ],
        )
        .await?;

    let mut repeats = HashMap::new();
    if inserted as usize == keyed.len() {
        return Ok(repeats);
    }
    for winner in transaction.query(WINNERS, &[&apps, &keys]).await? {
        let place = winner.get::<_, i64>("place") as usize - 1;
        let ((index, event), first): (_, EventId) = (keyed[place], winner.get("event_id"));
        if winner.get::<_, &[u8]>("fingerprint") != fingerprints[place] {
            return Err(Failure::KeyReused(index));
        }
        if first != event.id {
            let routed = winner.get::<_, Option<Vec<EndpointNumber>>>("routed").unwrap_or_default();
            repeats.insert(
                event.id,
                Receipt::new(first, routed.into_iter(), winner.get::<_, i32>("filtered_count") as usize, true),
            );
        }
    }
    Ok(repeats)
}
