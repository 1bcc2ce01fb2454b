//! Deliveries become due now, with a fresh allowance of attempts. None goes to a deleted endpoint or
//! carries an erased event.

use super::delivery::SINGLE_ATTEMPT;
use crate::broker::Ticket;
use crate::model::{AppId, DeliveryId, Ending, EndpointId, EndpointNumber, EventId, Status, Time};
use crate::store::check::ONCE_FINISHED;
use crate::store::{Connection, NoColumns, Result, Statement, Tally, Transaction, column};
use crate::{row, sql};

/// One ticket for each delivery, to be sent after the commit.
pub type Requeued = Vec<Ticket>;

row! {
    struct Queued {
        id: DeliveryId,
        endpoint_id: EndpointId,
        event_name: String,
        due_at: Time,
    }
}

row! {
    struct Moved {
        status: Status,
        reason: Option<String>,
        started_at: Option<Time>,
        response_time_ms: Option<i32>,
        http_status: Option<i16>,
        url: Option<String>,
        answer: Option<Vec<u8>>,
        ..queued: Queued,
    }
}

impl Queued {
    fn ticket(&self) -> Ticket {
        Ticket { endpoint: self.endpoint_id, due_at: self.due_at }
    }
}

/// Moves those of the deliveries that are finished back to `work`.
pub async fn requeue(transaction: &Transaction, app: AppId, ids: &[DeliveryId]) -> Result<Requeued> {
    const REQUEUE: Statement<Moved> = sql!(Moved => "
        WITH moved AS (
            DELETE FROM finished
            WHERE app_id = $1 AND id = ANY($2)
              AND (SELECT deleted_at IS NULL FROM endpoints WHERE id = endpoint_id)
              AND (SELECT erased_at IS NULL FROM events WHERE app_id = $1 AND id = event_of(finished.id))
            RETURNING id, app_id, endpoint_id, event_name, attempt_number, status, reason, started_at, response_time_ms, http_status, url, answer),
        queued AS (
            INSERT INTO work (id, app_id, endpoint_id, event_id, event_name, attempt_number, payload_bytes)
            SELECT id, app_id, endpoint_id, event_of(id), event_name, attempt_number,
                   (SELECT coalesce(unpacked_bytes, length(payload)) FROM events WHERE app_id = $1 AND id = event_of(moved.id))
            FROM moved)
        SELECT id, endpoint_id, event_name, status, reason, now() AS due_at, started_at, response_time_ms, http_status, url, answer FROM moved");
    let moved = transaction.query(REQUEUE, &[&app, &ids]).await?;
    let mut tally = Tally::default();
    for Moved { status, reason, queued, .. } in &moved {
        tally
            .of(app, queued.endpoint_id, queued.id.event())
            .count_ending(&Ending::from_parts(*status, reason.clone()), -1);
    }
    tally.save(transaction).await?;
    unfold(transaction, &moved).await?;
    Ok(moved.iter().map(|moved| moved.queued.ticket()).collect())
}

/// For one attempt with no retry. A delivery that was never made is made for it.
pub async fn requeue_once(transaction: &Transaction, app: AppId, id: DeliveryId) -> Result<Requeued> {
    let mut tickets = requeue(transaction, app, &[id]).await?;
    if tickets.is_empty() {
        tickets = make_missed(transaction, app, id.endpoint_number(), &[id.event()]).await?;
    }
    if !tickets.is_empty() {
        transaction.execute(sql!("UPDATE work SET attempts_spent = $2 WHERE id = $1"), &[&id, &SINGLE_ATTEMPT]).await?;
    }
    Ok(tickets)
}

/// An attempt that was kept in its delivery's row gets one of its own.
async fn unfold(transaction: &Transaction, moved: &[Moved]) -> Result<()> {
    const UNFOLD: Statement<NoColumns> = sql!(ONCE_FINISHED, "
        INSERT INTO attempts (number, manual, delivery_id, started_at, response_time_ms, http_status, url, answer)
        SELECT 1, false, * FROM unnest($1::uuid[], $2::timestamptz[], $3::integer[], $4::smallint[], $5::text[], $6::bytea[])");
    let folded: Vec<&Moved> = moved.iter().filter(|moved| moved.started_at.is_some()).collect();
    if !folded.is_empty() {
        let (ids, starts) = (column(&folded, |it| it.queued.id), column(&folded, |it| it.started_at));
        let (times, statuses) = (column(&folded, |it| it.response_time_ms), column(&folded, |it| it.http_status));
        let (urls, answers) = (column(&folded, |it| &it.url), column(&folded, |it| &it.answer));
        transaction.execute(UNFOLD, &[&ids, &starts, &times, &statuses, &urls, &answers]).await?;
    }
    Ok(())
}

/// Makes the deliveries that an endpoint did not get, as when it was disabled. The event's row is the
/// lock that lets each be made once.
pub async fn make_missed(
    transaction: &Transaction,
    app: AppId,
    endpoint: EndpointNumber,
    events: &[EventId],
) -> Result<Requeued> {
    const MAKE: Statement<Queued> = sql!(Queued => "
        WITH endpoint AS (SELECT id FROM endpoints WHERE app_id = $1 AND number = $2 AND deleted_at IS NULL),
        caught_up AS (
            UPDATE events SET missed = nullif(array_remove(missed, $2), '{}'), filtered = array_remove(filtered, $2), routed = routed || $2
            WHERE app_id = $1 AND id = ANY($3) AND $2 <> ALL(coalesce(routed, '{}')) AND erased_at IS NULL AND EXISTS (SELECT FROM endpoint)
            RETURNING id, name, coalesce(unpacked_bytes, length(payload)), greatest(deliver_at, now()))
        INSERT INTO work (id, app_id, endpoint_id, event_id, event_name, payload_bytes, due_at)
        SELECT delivery_id(id, $2), $1, (SELECT id FROM endpoint), * FROM caught_up
        RETURNING id, endpoint_id, event_name, due_at");
    let made = transaction.query(MAKE, &[&app, &endpoint, &events]).await?;
    let mut tally = Tally::default();
    for queued in &made {
        let counts = tally.of(app, queued.endpoint_id, queued.id.event());
        counts.count_event(&queued.event_name);
        counts.deliveries += 1;
    }
    tally.save(transaction).await?;
    Ok(made.iter().map(Queued::ticket).collect())
}

/// Ends a pending delivery's wait. Does nothing while an attempt is under way.
pub async fn hurry(connection: &Connection, app: AppId, id: DeliveryId) -> Result<Requeued> {
    const HURRY: Statement<Queued> = sql!(Queued => "
        UPDATE work SET due_at = least(due_at, now()), attempts_spent = 0, lease = NULL, lease_until = NULL
        WHERE app_id = $1 AND id = $2 AND (lease IS NULL OR lease_until < now())
          AND (SELECT deleted_at IS NULL FROM endpoints WHERE id = endpoint_id)
        RETURNING id, endpoint_id, event_name, due_at");
    Ok(connection.query(HURRY, &[&app, &id]).await?.iter().map(Queued::ticket).collect())
}
