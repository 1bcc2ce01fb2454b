//! Deliveries become due now, with a fresh allowance of attempts. None goes to a deleted endpoint or
//! carries an erased event.

use crate::broker::Ticket;
use crate::model::{AppId, DeliveryId, Ending, EndpointNumber, EventId};
use crate::store::{Connection, Result, Row, Tally, Transaction};

/// One ticket for each delivery, to be sent after the commit.
pub type Requeued = Vec<Ticket>;

fn ticket(row: &Row) -> Ticket {
    Ticket { endpoint: row.get("endpoint_id"), due_at: row.get("due_at") }
}

/// Moves those of the deliveries that are finished back to `work`.
pub async fn requeue(transaction: &Transaction, app: AppId, ids: &[DeliveryId]) -> Result<Requeued> {
    const REQUEUE: &str = "
        WITH moved AS (
            DELETE FROM finished
            WHERE app_id = $1 AND id = ANY($2)
              AND (SELECT deleted_at IS NULL FROM endpoints WHERE id = endpoint_id)
              AND (SELECT erased_at IS NULL FROM events WHERE app_id = $1 AND id = event_of(finished.id))
            RETURNING *),
        queued AS (
            INSERT INTO work (id, app_id, endpoint_id, event_id, event_name, attempt_number, payload_bytes)
            SELECT id, app_id, endpoint_id, event_of(id), event_name, attempt_number,
                   (SELECT length(payload) FROM events WHERE app_id = $1 AND id = event_of(moved.id))
            FROM moved)
        SELECT id, endpoint_id, status, reason, now() AS due_at FROM moved";
    let moved = transaction.query(REQUEUE, &[&app, &ids]).await?;
    let mut tally = Tally::default();
    for row in &moved {
        let ending = Ending::from_parts(row.get("status"), row.get("reason"));
        tally.of(app, row.get("endpoint_id"), row.get::<_, DeliveryId>("id").event()).count_ending(&ending, -1);
    }
    tally.save(transaction).await?;
    Ok(moved.iter().map(ticket).collect())
}

/// Makes the deliveries that an endpoint missed while it was disabled. The event's row is the lock
/// that lets each be made once.
pub async fn make_missed(
    transaction: &Transaction,
    app: AppId,
    endpoint: EndpointNumber,
    events: &[EventId],
) -> Result<Requeued> {
    const MAKE: &str = "
        WITH endpoint AS (SELECT id FROM endpoints WHERE app_id = $1 AND number = $2 AND deleted_at IS NULL),
        caught_up AS (
            UPDATE events SET missed = nullif(array_remove(missed, $2), '{}'), routed = routed || $2
            WHERE app_id = $1 AND id = ANY($3) AND $2 = ANY(missed) AND erased_at IS NULL AND EXISTS (SELECT FROM endpoint)
            RETURNING id, name, length(payload))
        INSERT INTO work (id, app_id, endpoint_id, event_id, event_name, payload_bytes)
        SELECT delivery_id(id, $2), $1, (SELECT id FROM endpoint), * FROM caught_up
        RETURNING endpoint_id, event_id, event_name, due_at";
    let made = transaction.query(MAKE, &[&app, &endpoint, &events]).await?;
    let mut tally = Tally::default();
    for row in &made {
        let counts = tally.of(app, row.get("endpoint_id"), row.get("event_id"));
        counts.count_event(row.get("event_name"));
        counts.deliveries += 1;
    }
    tally.save(transaction).await?;
    Ok(made.iter().map(ticket).collect())
}

/// Ends a pending delivery's wait. Does nothing while an attempt is under way.
pub async fn hurry(connection: &Connection, app: AppId, id: DeliveryId) -> Result<Requeued> {
    const HURRY: &str = "
        UPDATE work SET due_at = least(due_at, now()), attempts_spent = 0, lease = NULL, lease_until = NULL
        WHERE app_id = $1 AND id = $2 AND (lease IS NULL OR lease_until < now())
          AND (SELECT deleted_at IS NULL FROM endpoints WHERE id = endpoint_id)
        RETURNING endpoint_id, due_at";
    Ok(connection.query(HURRY, &[&app, &id]).await?.iter().map(ticket).collect())
}
