//! A payload or one answer goes, and the rest of its event's history stays.

use super::abandon::abandon_event_work;
use crate::broker::Ticket;
use crate::model::{AppId, AttemptId, EndpointId, EventId};
use crate::store::check::ONCE_FINISHED;
use crate::store::packing::pack_answer;
use crate::store::{NoColumns, Result, Statement, Transaction};
use crate::{row, sql};

row! {
    struct Emptied {
        id: EventId,
        waiting: Vec<EndpointId>,
    }
}

pub struct Expunged {
    /// Of the events that still had a payload.
    pub count: i64,
    /// For what their deliveries may have been holding back.
    pub tickets: Vec<Ticket>,
}

/// Also ends what is waiting to be sent of them.
pub async fn expunge(transaction: &Transaction, app: AppId, events: &[EventId]) -> Result<Expunged> {
    const EMPTY: Statement<Emptied> = sql!(Emptied => "
        UPDATE events SET payload = NULL, erased_at = now() WHERE app_id = $1 AND id = ANY($2) AND erased_at IS NULL
        RETURNING id, ARRAY(SELECT endpoint_id FROM work WHERE id BETWEEN events.id AND last_delivery_id(events.id)) AS waiting");
    let emptied = transaction.query(EMPTY, &[&app, &events]).await?;
    let mut expunged = Expunged { count: emptied.len() as i64, tickets: Vec::new() };
    for Emptied { id, waiting } in emptied.into_iter().filter(|event| !event.waiting.is_empty()) {
        abandon_event_work(transaction, app, id).await?;
        expunged.tickets.extend(waiting.into_iter().map(Ticket::for_all));
    }
    Ok(expunged)
}

/// The attempt must be known to be the app's.
pub async fn expunge_answer(transaction: &Transaction, app: AppId, attempt: AttemptId) -> Result<()> {
    const REPLACE: Statement<NoColumns> = sql!(ONCE_FINISHED, "
        WITH folded AS (UPDATE finished SET answer = $4 WHERE app_id = $1 AND id = $2 AND $3 = 1 AND started_at IS NOT NULL)
        UPDATE attempts SET answer = $4, response_headers = NULL, response_body = NULL WHERE delivery_id = $2 AND number = $3");
    transaction
        .execute(REPLACE, &[&app, &attempt.delivery, &attempt.number, &pack_answer("", "EXPUNGED", None)])
        .await
        .map(drop)
}
