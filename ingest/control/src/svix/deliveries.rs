//! What became of a message at an endpoint, seen from either, and sending it once more.

use chrono::{TimeDelta, Utc};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::Moment;
use hookhaul_shared::model::{Counts, DeliveryId, Endpoint, EndpointId, EventId, Time};
use hookhaul_shared::store::audit::Entry;
use hookhaul_shared::store::{Statement, transitions};
use hookhaul_shared::svix::Progress;
use hookhaul_shared::{concatcp, row, sql};

use super::messages::{MESSAGES, Message, MessageFilter, PASSES};
use super::window::{BY_ID, Window};
use crate::access::{Access, OpenApp, Resend};
use crate::change::change;
use crate::endpoints::stored::{EVER, Stored, shown};
use crate::{endpoints, payloads, rollups};

const LONGEST_PERIOD: TimeDelta = TimeDelta::days(28);
/// Up to so many deliveries are counted one by one. More are read from the rollups, which trail by seconds.
const COUNTED: i64 = 20_000;

pub(super) const CANCELLED: &str = "cancelled by the transformation";

/// Of a row of `deliveries`.
const PROGRESS: &str = concatcp!(
    "
    CASE WHEN status = 'delivered' THEN 'success' WHEN reason = '",
    CANCELLED,
    "' THEN 'canceled' WHEN is_finished THEN 'fail'
         WHEN status = 'pending' AND attempt_number = 0 THEN 'pending' ELSE 'sending' END"
);

const STANDINGS: &str = concatcp!(
    "
    SELECT id, endpoint_id, CASE WHEN status = 'pending' THEN due_at END AS next_attempt,",
    PROGRESS,
    " AS progress FROM deliveries"
);

row! {
    pub struct AtEndpoint {
        pub progress: Progress,
        pub next_attempt: Option<Time>,
        ..pub message: Message,
    }
}

row! {
    struct StoredDestination {
        progress: Progress,
        next_attempt: Option<Time>,
        ..endpoint: Stored,
    }
}

pub struct Destination {
    pub progress: Progress,
    pub next_attempt: Option<Time>,
    pub endpoint: Endpoint,
}

pub async fn of_endpoint(
    app: &OpenApp,
    endpoint: EndpointId,
    (filter, progress): (&MessageFilter, Option<Progress>),
    Window { past, ascending, limit }: Window<EventId>,
) -> Result<Vec<AtEndpoint>> {
    const LIST: Statement<AtEndpoint> = sql!(AtEndpoint => "
        SELECT progress, next_attempt, message.* FROM (", STANDINGS, " WHERE endpoint_id = $10 AND id > $5 AND id < $6) AS delivery
        CROSS JOIN LATERAL (", MESSAGES, " AND id = event_of(delivery.id)", PASSES, " LIMIT 1) AS message
        WHERE ($11::text IS NULL OR progress = $11) AND ($2::uuid IS NULL OR CASE WHEN $3 THEN delivery.id > $2 ELSE delivery.id < $2 END)
        ORDER BY CASE WHEN $3 THEN delivery.id END, CASE WHEN NOT $3 THEN delivery.id END DESC LIMIT $4::bigint + 1");
    let (number, (after, before)) = (endpoints::get(app, endpoint).await?.number, filter.period()?);
    let (past, after, before) =
        (past.map(|id| id.delivery_to(number)), DeliveryId::last_at(after), DeliveryId::first_at(before));
    let (search, MessageFilter { names, channel, tag, .. }) = (app.database.search().await?, filter);
    Ok(search
        .query(LIST, &[&app.id, &past, &ascending, &limit, &after, &before, names, channel, tag, &endpoint, &progress])
        .await?)
}

/// Deleted endpoints too.
pub async fn of_message(app: &OpenApp, event: EventId, window: Window<EndpointId>) -> Result<Vec<Destination>> {
    const LIST: Statement<StoredDestination> = sql!(StoredDestination => "
        SELECT * FROM (
            SELECT progress, next_attempt, endpoint.* FROM (", STANDINGS, " WHERE app_id = $1 AND id BETWEEN $5 AND $6) AS delivery
            CROSS JOIN LATERAL (", EVER, " AND id = delivery.endpoint_id LIMIT 1) AS endpoint) AS destination
        WHERE true", BY_ID);
    let (Window { past, ascending, limit }, (first, last)) = (window, event.deliveries());
    let stored = app.database.search().await?.query(LIST, &[&app.id, &past, &ascending, &limit, &first, &last]).await?;
    let opened = stored.into_iter().map(|StoredDestination { progress, next_attempt, endpoint }| {
        Ok(Destination { progress, next_attempt, endpoint: shown(app, endpoint.open(app)?) })
    });
    opened.collect()
}

/// One attempt, whether or not the endpoint got the event before. A delivery that awaits its retry is hurried
/// instead, and keeps its schedule; one whose attempt is under way is left to it.
pub async fn resend(app: &Access<Resend>, event: EventId, endpoint: EndpointId) -> Result<()> {
    let id = event.delivery_to(endpoints::get(app, endpoint).await?.number);
    if payloads::read(app, event).await?.is_erased() {
        return Err(Error::conflict("has been expunged, so the message cannot be sent again").of_field("payload"));
    }
    let mut change = change(app).await?;
    let mut tickets = transitions::hurry(&change, app.id, id).await?;
    if tickets.is_empty() {
        tickets = transitions::requeue_once(&change, app.id, id).await?;
    }
    change.wake(tickets);
    change.commit(Entry::new("delivery.retried").of(id)).await
}

fn checked_period(since: Option<Moment>, until: Option<Moment>) -> Result<(Time, Time)> {
    let (now, slack) = (Utc::now(), TimeDelta::minutes(1));
    let until = until.map_or(now, |until| until.0);
    let since = since.map_or(until - LONGEST_PERIOD, |since| since.0);
    if until > now + slack || since > until || until - since > LONGEST_PERIOD + slack {
        return Err(Error::invalid("range", "`since` to `until` must be a span of the past, of 28 days at most"));
    }
    Ok((since, until))
}

/// Of the events that came in the period, which by default is the last 28 days.
pub async fn counts(
    app: &OpenApp,
    endpoint: EndpointId,
    since: Option<Moment>,
    until: Option<Moment>,
) -> Result<Counts> {
    endpoints::get(app, endpoint).await?;
    rollups::total(app, endpoint, checked_period(since, until)?).await
}

/// The same deliveries, by where they stand.
pub async fn by_progress(
    app: &OpenApp,
    endpoint: EndpointId,
    since: Option<Moment>,
    until: Option<Moment>,
) -> Result<Vec<(Progress, i64)>> {
    row! {
        struct Counted {
            progress: Progress,
            count: i64,
        }
    }
    const COUNT: Statement<Counted> = sql!(Counted => "
        SELECT", PROGRESS, " AS progress, count(*) FROM deliveries
        WHERE endpoint_id = $1 AND id BETWEEN $2 AND $3 AND ($4 OR NOT is_finished) GROUP BY 1");
    let (rolled_up, (since, until)) = (counts(app, endpoint, since, until).await?, checked_period(since, until)?);
    let (first, last, are_few) =
        (DeliveryId::first_at(since), DeliveryId::last_at(until), rolled_up.deliveries <= COUNTED);
    let counted = app.database.search().await?.query(COUNT, &[&endpoint, &first, &last, &are_few]).await?;
    let mut counts: Vec<(Progress, i64)> = counted.into_iter().map(|it| (it.progress, it.count)).collect();
    if !are_few {
        let cancelled = cancelled(&rolled_up);
        let failed = rolled_up.failed - cancelled;
        counts.extend([
            (Progress::Success, rolled_up.delivered),
            (Progress::Fail, failed),
            (Progress::Canceled, cancelled),
        ]);
    }
    Ok(counts)
}

pub fn cancelled(counts: &Counts) -> i64 {
    counts.failure_reasons.get(CANCELLED).copied().unwrap_or(0)
}
