//! One commit of events: their idempotency keys, the events whose keys were new, and then the tickets.

use std::collections::HashMap;

use chrono::Utc;
use hookhaul_shared::broker::Ticket;
use hookhaul_shared::context::Context;
use hookhaul_shared::model::{AppId, EndpointNumber, EventId, Time};
use hookhaul_shared::store::transitions::{self, Acceptance, Dedupe, NewEvent, Route};
use hookhaul_shared::store::{self, NoColumns, Statement, StoreError, Transaction, column};
use hookhaul_shared::{row, sql};

use crate::extras;
use crate::offer::Receipt;

/// A connection keeps buffers as large as its largest statement, so a large commit is made of several.
const STATEMENT_BYTES: usize = 1 << 20;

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
    let has_keys = events.iter().any(|event| event.dedupe.is_some());
    let has_extras = events.iter().copied().any(extras::has_any);
    let is_large = events.iter().map(|event| event.weight()).sum::<usize>() > STATEMENT_BYTES;
    let transaction =
        if has_keys || has_extras || is_large { Some(context.database.transaction().await?) } else { None };
    let mut repeats = match &transaction {
        Some(transaction) if has_keys => take_keys(transaction, events).await?,
        _ => HashMap::new(),
    };
    let new: Vec<&NewEvent> = events.iter().copied().filter(|event| !repeats.contains_key(&event.id)).collect();
    if let Some(transaction) = transaction.as_ref().filter(|_| has_extras)
        && let Some(place) = extras::store(transaction, &new).await?
    {
        return Err(Failure::KeyReused(place));
    }
    let accepted = match &transaction {
        Some(transaction) => accept_in_parts(transaction, &new).await,
        None => transitions::accept(&context.database.connection().await?, &new).await,
    };
    let due_at = match accepted {
        Ok(Acceptance::Stale(apps)) => return Err(Failure::Stale(apps)),
        Ok(Acceptance::Stored { due_at }) => {
            if let Some(transaction) = transaction {
                if new.is_empty() {
                    transaction.confirm_earlier_commits().await?;
                }
                transaction.commit().await?;
            }
            due_at
        }
        Err(error) if one_request && error.is_duplicate() => {
            drop(transaction);
            context.database.connection().await?.confirm_earlier_commits().await?;
            Time::UNIX_EPOCH
        }
        Err(error) => return Err(error.into()),
    };

    announce(context, &new, due_at);
    Ok(events.iter().map(|event| repeats.remove(&event.id).unwrap_or_else(|| Receipt::first(event))).collect())
}

async fn accept_in_parts(transaction: &Transaction, events: &[&NewEvent]) -> store::Result<Acceptance> {
    let mut bytes = 0;
    let mut parts = events.split_inclusive(|event| {
        bytes = if bytes < STATEMENT_BYTES { bytes } else { 0 } + event.weight();
        bytes >= STATEMENT_BYTES
    });
    let mut accepted = transitions::accept(transaction, parts.next().unwrap_or_default()).await?;
    while let Acceptance::Stored { .. } = accepted
        && let Some(part) = parts.next()
    {
        accepted = transitions::accept(transaction, part).await?;
    }
    Ok(accepted)
}

/// What is not scheduled is due from `due_at`, which is the commit's time if that is known.
fn announce(context: &Context, events: &[&NewEvent], due_at: Time) {
    let now = if due_at == Time::UNIX_EPOCH { Utc::now() } else { due_at };
    let mut due_now = Vec::new();
    for event in events {
        let tickets = |due_at| event.routed.iter().map(move |route| Ticket { endpoint: route.endpoint, due_at });
        match event.options.deliver_at.and_then(|at| Some((at, (at - now).to_std().ok()?))) {
            Some((at, wait)) => tickets(at).for_each(|ticket| context.tickets.send_after(wait, ticket)),
            None => due_now.push(tickets(due_at)),
        }
    }
    context.tickets.announce(due_now.into_iter().flatten());
}

row! {
    struct Winner {
        place: i64,
        event_id: EventId,
        fingerprint: Vec<u8>,
        routed: Option<Vec<EndpointNumber>>,
        filtered_count: i32,
    }
}

/// Returns the first answer for each event that repeats an earlier one. Keys go in sorted, so that two
/// replicas cannot deadlock, and are read in a second statement, which sees a winner that the first waited for.
async fn take_keys(transaction: &Transaction, events: &[&NewEvent]) -> Result<HashMap<EventId, Receipt>, Failure> {
    const INSERT: Statement<NoColumns> = sql!(
        "
        INSERT INTO idempotency_keys (app_id, key, event_id, fingerprint, routed, filtered_count)
        SELECT unnest($1::uuid[]), unnest($2::text[]), unnest($3::uuid[]), unnest($4::bytea[]), unnest($5::text[])::integer[],
               unnest($6::integer[])
        ON CONFLICT DO NOTHING"
    );
    const WINNERS: Statement<Winner> = sql!(Winner => "
        SELECT place, event_id, fingerprint, routed, filtered_count FROM unnest($1::uuid[], $2::text[]) WITH ORDINALITY AS new (app, key, place)
        CROSS JOIN LATERAL (SELECT * FROM idempotency_keys WHERE app_id = new.app AND key = new.key LIMIT 1) AS winner");

    let keyed = events.iter().enumerate().filter_map(|(index, &event)| Some((index, event, event.dedupe.as_ref()?)));
    let mut keyed: Vec<(usize, &NewEvent, &Dedupe)> = keyed.collect();
    keyed.sort_by_key(|(_, event, dedupe)| (event.app, &dedupe.key));
    let (apps, keys) = (column(&keyed, |(_, event, _)| event.app), column(&keyed, |(.., dedupe)| &dedupe.key));
    let inserted = transaction
        .execute(
            INSERT,
            &[
                &apps,
                &keys,
                &column(&keyed, |(_, event, _)| event.id),
                &column(&keyed, |(.., dedupe)| &dedupe.fingerprint[..]),
                &column(&keyed, |(_, event, _)| Route::numbers(&event.routed)),
                &column(&keyed, |(_, event, _)| event.filtered.len() as i32),
            ],
        )
        .await?;

    let mut repeats = HashMap::new();
    if inserted as usize == keyed.len() {
        return Ok(repeats);
    }
    for winner in transaction.query(WINNERS, &[&apps, &keys]).await? {
        let (index, event, dedupe) = keyed[winner.place as usize - 1];
        if winner.fingerprint != dedupe.fingerprint {
            return Err(Failure::KeyReused(index));
        }
        if winner.event_id != event.id {
            let routed = winner.routed.into_iter().flatten();
            repeats.insert(event.id, Receipt::repeated(winner.event_id, routed, winner.filtered_count as usize));
        }
    }
    Ok(repeats)
}
