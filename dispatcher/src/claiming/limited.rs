//! The claim for an endpoint with limits. Dispatchers take turns under a lock on its ledger, and count
//! only live leases, so a dispatcher that dies gives up its share without doing anything.

use std::time::Duration;

use hookhaul_shared::model::{DeliveryId, Time};
use hookhaul_shared::store::transitions::{self, Ask};
use hookhaul_shared::store::{self, Database, Json, NoColumns, Statement, column};
use hookhaul_shared::{row, sql};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::turn::{FRESH_FOR, Turn, distribute};
use super::window::{Starts, Window};
use crate::leases::Leases;

/// So that a limit that has been raised is soon noticed.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

const LOCK: Statement<NoColumns> = sql!(
    "
    INSERT INTO limit_ledgers (endpoint_id) VALUES ($1)
    ON CONFLICT (endpoint_id) DO UPDATE SET in_flight = limit_ledgers.in_flight WHERE false"
);

row! {
    struct Ledger {
        recent_starts: Json<Starts>,
        now: Time,
        head: Option<DeliveryId>,
        head_due_at: Option<Time>,
        in_flight: Vec<DeliveryId>,
    }
}

/// A statement of its own, so that it sees what the last holder of the lock committed. An ordered
/// endpoint's next delivery is the one awaiting its retry, if there is one.
const READ: Statement<Ledger> = sql!(Ledger => "
    SELECT recent_starts, clock_timestamp() AS now, head.id AS head, head.due_at AS head_due_at,
           ARRAY(SELECT id FROM work WHERE id = ANY(in_flight) AND lease_until >= now()) AS in_flight
    FROM limit_ledgers LEFT JOIN (
        (SELECT id, due_at, 1 AS rank FROM work WHERE $2 AND endpoint_id = $1 AND awaits_retry ORDER BY due_at, id LIMIT 1)
        UNION ALL
        (SELECT id, due_at, 2 FROM work WHERE $2 AND endpoint_id = $1 ORDER BY due_at, id LIMIT 1)
        ORDER BY rank LIMIT 1) AS head ON true
    WHERE endpoint_id = $1");

const WRITE: Statement<NoColumns> =
    sql!("UPDATE limit_ledgers SET in_flight = $2, recent_starts = $3 WHERE endpoint_id = $1");

pub async fn claim(
    database: &Database,
    leases: &Leases,
    last_claim_time: &Mutex<Duration>,
    turn: &mut Turn,
) -> store::Result<()> {
    let (Some(ask), Some(limits)) = (turn.ask(), turn.target.as_ref().map(|target| target.limits)) else {
        return Ok(());
    };
    let transaction = database.transaction().await?;
    transaction.execute(LOCK, &[&ask.endpoint]).await?;
    let asked_at = Instant::now();
    let ledger = transaction.query_one(READ, &[&ask.endpoint, &limits.ordered]).await?;
    let mut in_flight = ledger.in_flight;
    let claim_time = *last_claim_time.lock();
    let mut window = limits.rate.map(|rate| Window::new(rate, ledger.recent_starts.0, ledger.now, claim_time));

    let by_concurrency = limits.concurrency().map_or(i32::MAX, |most| most - in_flight.len() as i32);
    let by_rate = window.as_ref().map_or(i32::MAX, Window::room);
    let slots = ask.slots.min(by_concurrency).min(by_rate).max(0);
    let due_from = ledger.head_due_at.unwrap_or(ask.due_from);
    let mut claim = transitions::claim(&transaction, &[Ask { slots, due_from, ..ask }], true).await?;
    if limits.ordered && claim.claimed.iter().any(|claimed| Some(claimed.delivery.id) != ledger.head) {
        // The head is in other hands, so the claim passed over it. Not committing gives this one back.
        claim.claimed.clear();
    }

    let claimed = claim.claimed.len();
    if claimed > 0 {
        in_flight.extend(column(&claim.claimed, |claimed| claimed.delivery.id));
        in_flight.retain(|_| limits.concurrency().is_some());
        window.iter_mut().for_each(|window| window.admit(claimed as i64));
        let starts = window.as_ref().map(Window::starts).unwrap_or_default();
        transaction.execute(WRITE, &[&ask.endpoint, &in_flight, &Json(starts)]).await?;
        transaction.commit().await?;
        *last_claim_time.lock() = asked_at.elapsed();
    }

    let start_by = asked_at + window.as_ref().map_or(FRESH_FOR, |window| window.time_to_start().min(FRESH_FOR));
    let cursor = turn.due_from;
    distribute(leases, claim, vec![&mut *turn], start_by);
    // A lane held back by concurrency needs no timer: whoever finishes an attempt claims next.
    if let Some(wait) = window.and_then(|window| window.wait_for_room()).filter(|_| turn.target.is_some()) {
        turn.due_from = turn.jobs.last().map(|job| job.lease.ticket.due_at).or(cursor);
        turn.pause = Some(wait.min(LONGEST_PAUSE));
    }
    Ok(())
}
