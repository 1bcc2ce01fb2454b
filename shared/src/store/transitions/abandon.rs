//! Waiting deliveries end without another attempt.

use super::delivery::{DELIVERY, Delivery};
use super::finish::finish;
use crate::model::{AppId, Ending, EndpointId, EventId, Time};
use crate::sql;
use crate::store::{Result, Statement, Tally, Transaction};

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
    let endings: Vec<_> = deliveries.iter().map(|delivery| (delivery, ending)).collect();
    if !endings.is_empty() {
        finish(transaction, &endings, Tally::default()).await?;
    }
    Ok(endings.len())
}
