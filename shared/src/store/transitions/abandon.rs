//! Waiting deliveries end without another attempt.

use super::delivery::{DELIVERY, Delivery};
use super::finish::finish;
use crate::model::{AppId, Ending, EndpointId, EventId, Time};
use crate::sql;
use crate::store::{Connection, NoColumns, Result, Statement, Tally, Transaction, column};

/// The endpoints that a limit or a switch has kept from work that was due before this time.
pub async fn endpoints_held_since(connection: &Connection, time: Time) -> Result<Vec<EndpointId>> {
    const HELD: Statement<EndpointId> = sql!(EndpointId => "
        SELECT endpoint_id FROM (SELECT endpoint_id FROM work WHERE payload_bytes >= 0 AND due_at < $1 GROUP BY 1 OFFSET 0) AS old
        WHERE (SELECT has_limits OR NOT sendable FROM endpoint_states WHERE id = endpoint_id AND deleted_at IS NULL)");
    connection.query(HELD, &[&time]).await
}

/// Ends a page of an endpoint's deliveries, or of those due before a time, and returns how many.
/// An attempt under way is left to finish.
pub async fn abandon_endpoint_work(
    transaction: &Transaction,
    endpoint: EndpointId,
    due_before: Option<Time>,
    ending: &Ending,
) -> Result<usize> {
    const TAKE: Statement<Delivery> = sql!(Delivery => "
        DELETE FROM work WHERE id = ANY(ARRAY(
            SELECT id FROM work
            WHERE endpoint_id = $1 AND due_at < coalesce($2::timestamptz, 'infinity') AND (lease IS NULL OR lease_until < now())
            ORDER BY due_at LIMIT 1000 FOR UPDATE SKIP LOCKED))
        RETURNING ", DELIVERY);
    end(transaction, transaction.query(TAKE, &[&endpoint, &due_before]).await?, ending).await
}

/// Takes attempts under way too, so that their answers are not stored after the erasure.
pub async fn abandon_event_work(transaction: &Transaction, app: AppId, event: EventId) -> Result<usize> {
    const TAKE: Statement<Delivery> =
        sql!(Delivery => "DELETE FROM work WHERE app_id = $1 AND id BETWEEN $2 AND $3 RETURNING ", DELIVERY);
    let (first, last) = event.deliveries();
    end(transaction, transaction.query(TAKE, &[&app, &first, &last]).await?, &Ending::event_erased()).await
}

async fn end(transaction: &Transaction, deliveries: Vec<Delivery>, ending: &Ending) -> Result<usize> {
    const LEAVE_LINES: Statement<NoColumns> = sql!("
        SELECT leave_lines(endpoint, ids) FROM (
            SELECT endpoint, array_agg(id) AS ids FROM unnest($1::uuid[], $2::uuid[]) AS ended (endpoint, id) GROUP BY 1 ORDER BY 1) AS ended
        WHERE (SELECT is_ordered_by_key(spec) FROM endpoint_specs WHERE endpoint_id = endpoint)");
    let endings: Vec<_> = deliveries.iter().map(|delivery| (delivery, ending)).collect();
    if !endings.is_empty() {
        let (endpoints, ids) = (column(&deliveries, |it| it.endpoint_id), column(&deliveries, |it| it.id));
        transaction.execute(LEAVE_LINES, &[&endpoints, &ids]).await?;
        finish(transaction, &endings, Tally::default()).await?;
    }
    Ok(endings.len())
}
