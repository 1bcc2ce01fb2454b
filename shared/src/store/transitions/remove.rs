//! History goes, a page at a time. Locked rows are skipped: another cleaner has them, or a requeue.

use crate::model::{AppId, DeliveryId, EventId, Status, Time};
use crate::sql;
use crate::store::{Connection, NoColumns, Result, Statement};

/// Which finished deliveries to remove.
#[derive(Debug, Clone, Copy)]
pub struct Removal<'a> {
    pub app: AppId,
    pub after: DeliveryId,
    /// The last id to look at.
    pub last: DeliveryId,
    /// An old delivery that was retried a moment ago is not old.
    pub finished_before: Time,
    pub statuses: &'a [Status],
}

const REMOVABLE: &str =
    "FROM finished WHERE app_id = $1 AND id > $2 AND id <= $3 AND finished_at < $4 AND status = ANY($5)";

impl Removal<'_> {
    pub async fn count(&self, connection: &Connection) -> Result<i64> {
        let Self { app, after, last, finished_before, statuses } = self;
        let count = sql!(i64 => "SELECT count(*) ", REMOVABLE);
        connection.query_one(count, &[app, after, last, finished_before, statuses]).await
    }
}

/// Removes the next page with its attempts, moves `removal` past it, and returns its ids.
pub async fn remove_finished(connection: &Connection, removal: &mut Removal<'_>) -> Result<Vec<DeliveryId>> {
    const REMOVE: Statement<Vec<DeliveryId>> = sql!(Vec<DeliveryId> => "WITH page AS (SELECT id ",
        REMOVABLE,
        " ORDER BY id LIMIT 1000 FOR UPDATE SKIP LOCKED),
         deliveries AS (DELETE FROM finished WHERE app_id = $1 AND id = ANY(ARRAY(SELECT id FROM page)) RETURNING id),
         attempts AS (DELETE FROM attempts WHERE delivery_id = ANY(ARRAY(SELECT id FROM deliveries)))
         SELECT ARRAY(SELECT id FROM deliveries ORDER BY id)");
    let Removal { app, after, last, finished_before, statuses } = &*removal;
    let removed = connection.query_one(REMOVE, &[app, after, last, finished_before, statuses]).await?;
    removal.after = removed.last().copied().unwrap_or(removal.after);
    Ok(removed)
}

/// Removes those of the events that no delivery needs. One that an endpoint missed may be kept, so
/// that it can still be recovered.
pub async fn remove_unneeded_events(
    connection: &Connection,
    app: AppId,
    events: &[EventId],
    keep_missed: bool,
) -> Result<u64> {
    const REMOVE: Statement<NoColumns> = sql!("
        DELETE FROM events WHERE app_id = $1 AND id = ANY(ARRAY(
            SELECT id FROM events
            WHERE app_id = $1 AND id = ANY($2) AND (missed IS NULL OR NOT $3)
              AND (SELECT id FROM work WHERE id BETWEEN events.id AND last_delivery_id(events.id) LIMIT 1) IS NULL
              AND (SELECT id FROM finished WHERE app_id = $1 AND id BETWEEN events.id AND last_delivery_id(events.id) LIMIT 1) IS NULL
            FOR UPDATE SKIP LOCKED))");
    connection.execute(REMOVE, &[&app, &events, &keep_missed]).await
}

/// Removes some of all that a deleted app has stored, and returns how many rows that was.
pub async fn remove_page_of_app(connection: &Connection, app: AppId) -> Result<u64> {
    const PAGE: &str = " WHERE app_id = $1 LIMIT 1000 FOR UPDATE SKIP LOCKED))";
    const WITH_ATTEMPTS: &str = " RETURNING id),
        attempts AS (DELETE FROM attempts WHERE delivery_id = ANY(ARRAY(SELECT id FROM gone))) SELECT FROM gone";
    let pages = [
        sql!("WITH gone AS (DELETE FROM work WHERE id = ANY(ARRAY(SELECT id FROM work", PAGE, WITH_ATTEMPTS),
        sql!(
            "WITH gone AS (DELETE FROM finished WHERE app_id = $1 AND id = ANY(ARRAY(SELECT id FROM finished",
            PAGE,
            WITH_ATTEMPTS
        ),
        sql!("DELETE FROM events WHERE app_id = $1 AND id = ANY(ARRAY(SELECT id FROM events", PAGE),
        sql!(
            "DELETE FROM idempotency_keys WHERE app_id = $1 AND key = ANY(ARRAY(SELECT key FROM idempotency_keys",
            PAGE
        ),
        sql!("DELETE FROM rollups WHERE ctid = ANY(ARRAY(SELECT ctid FROM rollups", PAGE),
        sql!(
            "UPDATE audit_entries SET app_id = NULL, changes = '{}' WHERE id = ANY(ARRAY(SELECT id FROM audit_entries",
            PAGE
        ),
    ];
    let mut removed = 0;
    for page in pages {
        removed += connection.execute(page, &[&app]).await?;
    }
    Ok(removed)
}
