//! Attempts across deliveries: those of a message by their time, and those to an endpoint by their messages.

use chrono::TimeDelta;
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::{AttemptId, DeliveryId, EndpointId, EventId};
use hookhaul_shared::store::audit::Entry;
use hookhaul_shared::store::{Statement, transitions};
use hookhaul_shared::svix::Progress;
use hookhaul_shared::{concatcp, row, sql};

use super::deliveries::CANCELLED;
use super::messages::{MessageFilter, PASSES};
use super::window::Window;
use crate::access::{Access, Administer, OpenApp};
use crate::change::change;
use crate::deliveries::Attempt;
use crate::deliveries::view::StoredAttempt;
use crate::endpoints;

/// How much older than a period a message may be, for its retries in that period to be found. Svix's schedule is shorter.
const RETRIED_FOR: TimeDelta = TimeDelta::days(2);

#[derive(Default)]
pub struct AttemptFilter {
    /// Its times are those of the attempts.
    pub message: MessageFilter,
    pub endpoint: Option<EndpointId>,
    pub progress: Option<Progress>,
    /// 200, 400 and so on, or 0 for no answer.
    pub status_class: Option<i32>,
}

pub struct MadeAttempt {
    pub id: AttemptId,
    /// As Svix's API shows them.
    pub message_id: String,
    pub endpoint_id: String,
    pub progress: Progress,
    pub attempt: Attempt,
}

row! {
    struct Stored {
        id: DeliveryId,
        endpoint_id: EndpointId,
        imported_message_id: Option<String>,
        imported_endpoint_id: Option<String>,
        progress: Progress,
        ..attempt: StoredAttempt,
    }
}

/// Of the deliveries from `$5` to `$6`.
const ATTEMPTS: &str = concatcp!("
    SELECT delivery.id, endpoint_id, attempt_number, imported_message_id, attempt.*,
           (SELECT spec ->> 'imported_id' FROM endpoint_specs WHERE endpoint_id = delivery.endpoint_id) AS imported_endpoint_id,
           CASE WHEN attempt.http_status / 100 = 2 THEN 'success' WHEN error = '", CANCELLED, "' THEN 'canceled' ELSE 'fail' END AS progress
    FROM deliveries AS delivery
    CROSS JOIN LATERAL (
        SELECT imported_id AS imported_message_id FROM events WHERE app_id = $1 AND id = event_of(delivery.id)", PASSES, " LIMIT 1) AS message
    CROSS JOIN LATERAL (
        SELECT number, started_at, response_time_ms, http_status, error, response_headers, response_body, manual, url, answer
        FROM separate_attempts WHERE delivery_id = delivery.id
        UNION ALL
        SELECT 1, started_at, response_time_ms, http_status, NULL, NULL, NULL, false, url, answer
        FROM finished WHERE app_id = $1 AND id = delivery.id AND started_at IS NOT NULL OFFSET 0) AS attempt
    WHERE delivery.id BETWEEN $5 AND $6 AND ($10::uuid IS NULL OR endpoint_id = $10)");

const IS_WANTED: &str = " started_at > $11 AND started_at < $12 AND ($13::text IS NULL OR progress = $13)
    AND ($14::integer IS NULL OR coalesce(http_status, 0) / 100 * 100 = $14)";

/// Each starts past the attempt `$15` of the delivery `$2`.
const OF_MESSAGE: Statement<Stored> = sql!(Stored => "
    WITH attempt AS (", ATTEMPTS, " AND app_id = $1), start AS (SELECT started_at AS at FROM attempt WHERE id = $2 AND number = $15)
    SELECT * FROM attempt WHERE", IS_WANTED, " AND ($2::uuid IS NULL OR CASE
        WHEN $3 THEN (started_at, id, number) > ((TABLE start), $2, $15) ELSE (started_at, id, number) < ((TABLE start), $2, $15) END)
    ORDER BY CASE WHEN $3 THEN (started_at, id, number) END, started_at DESC, id DESC, number DESC LIMIT $4::bigint + 1");

const OF_ENDPOINT: Statement<Stored> = sql!(Stored => "
    SELECT * FROM (", ATTEMPTS, " AND (delivery.id >= first_id_at($11) OR attempt_number > 1)) AS attempt WHERE", IS_WANTED, "
    AND ($2::uuid IS NULL OR CASE WHEN $3 THEN id >= $2 AND (id, number) > ($2, $15::integer) ELSE id <= $2 AND (id, number) < ($2, $15) END)
    ORDER BY CASE WHEN $3 THEN id END, CASE WHEN $3 THEN number END, CASE WHEN NOT $3 THEN id END DESC, number DESC LIMIT $4::bigint + 1");

pub async fn of_message(
    app: &OpenApp,
    event: EventId,
    filter: &AttemptFilter,
    window: Window<AttemptId>,
) -> Result<Vec<MadeAttempt>> {
    list(app, OF_MESSAGE, event.deliveries(), filter, window).await
}

/// The filter names the endpoint.
pub async fn of_endpoint(app: &OpenApp, filter: &AttemptFilter, window: Window<AttemptId>) -> Result<Vec<MadeAttempt>> {
    endpoints::get(app, filter.endpoint.unwrap_or(EndpointId::MAX)).await?;
    let (after, before) = filter.message.period()?;
    list(app, OF_ENDPOINT, (DeliveryId::first_at(after - RETRIED_FOR), DeliveryId::last_at(before)), filter, window)
        .await
}

pub async fn get(app: &OpenApp, event: EventId, id: AttemptId) -> Result<MadeAttempt> {
    let just_before = Window { past: Some(AttemptId { number: id.number - 1, ..id }), ascending: true, limit: 0 };
    let found = list(app, OF_ENDPOINT, (id.delivery, id.delivery), &AttemptFilter::default(), just_before).await?.pop();
    found.filter(|it| it.id == id && id.delivery.event() == event).ok_or_else(|| Error::not_found("attempt"))
}

async fn list(
    app: &OpenApp,
    sql: Statement<Stored>,
    (first, last): (DeliveryId, DeliveryId),
    AttemptFilter { message, endpoint, progress, status_class: class }: &AttemptFilter,
    Window { past, ascending, limit }: Window<AttemptId>,
) -> Result<Vec<MadeAttempt>> {
    let (MessageFilter { names, channel, tag, .. }, (after, before)) = (message, message.period()?);
    let ((past, number), search) = (past.map(|id| (id.delivery, id.number)).unzip(), app.database.search().await?);
    let stored = search
        .query(
            sql,
            &[
                &app.id, &past, &ascending, &limit, &first, &last, names, channel, tag, endpoint, &after, &before,
                progress, class, &number,
            ],
        )
        .await?;
    Ok(stored.into_iter().map(|stored| stored.shown(app)).collect())
}

impl Stored {
    fn shown(self, app: &OpenApp) -> MadeAttempt {
        let attempt = self.attempt.shown(app, self.id);
        MadeAttempt {
            id: AttemptId { delivery: self.id, number: attempt.attempt_number },
            message_id: self.imported_message_id.unwrap_or_else(|| self.id.event().for_svix()),
            endpoint_id: self.imported_endpoint_id.unwrap_or_else(|| self.endpoint_id.for_svix()),
            progress: self.progress,
            attempt,
        }
    }
}

/// Removes what the receiver answered.
pub async fn expunge(app: &Access<Administer>, event: EventId, id: AttemptId) -> Result<()> {
    get(app, event, id).await?;
    let change = change(app).await?;
    transitions::expunge_answer(&change, app.id, id).await?;
    change.commit(Entry::new("attempt.expunged").of(id)).await
}
