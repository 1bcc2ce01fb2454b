//! What needs someone's attention: apps by their failing endpoints, and what an outage has cost one endpoint.

use hookhaul_shared::error::Result;
use hookhaul_shared::model::{AppId, DeliveryId, EndpointId, Time};
use hookhaul_shared::store::audit::Entry;
use hookhaul_shared::store::selection::{Criteria, Selection};
use hookhaul_shared::store::{Database, NoColumns, Statement};
use hookhaul_shared::{row, sql};

use crate::access::{Access, Caller, Manage, OpenApp, Permit, Read};
use crate::apps::{IS_SOUGHT, sought};
use crate::change::change;
use crate::deliveries::{self, DeliveryFilter, StatusFilter};
use crate::endpoints;
use crate::page::{COUNT_UP_TO, Paging};
use crate::replays::all_failures_and_misses;

row! {
    pub struct AppHealth {
        pub slug: String,
        pub name: String,
        pub is_active: bool,
        pub endpoints: i64,
        /// Active, and their latest attempt failed.
        pub failing: i64,
        pub auto_disabled: i64,
        pub disabled_by_hand: i64,
    }
}

row! {
    pub struct FailingEndpoint {
        pub id: EndpointId,
        pub app_slug: String,
        pub app_name: String,
        pub url: String,
        pub is_active: bool,
        pub failure_count: i32,
        pub failing_since: Option<Time>,
    }
}

/// The counts stop at `COUNT_UP_TO`.
pub struct Backlog {
    /// Deliveries that are yet to be sent.
    pub waiting: i64,
    /// Events that failed, expired or were missed, however long ago, and were not dismissed.
    pub recoverable: i64,
    /// Those of them that came while it was disabled.
    pub missed: i64,
    /// When the first of those was accepted.
    pub since: Option<Time>,
}

/// Those with the most trouble first.
pub async fn apps(permit: &Permit<Read>, search: Option<&str>, offset: i64, limit: i64) -> Result<Vec<AppHealth>> {
    const APPS: Statement<AppHealth> = sql!(AppHealth => "
        SELECT slug, app_specs.name, is_active, endpoints, failing, auto_disabled, disabled_by_hand
        FROM apps JOIN app_specs ON app_id = id CROSS JOIN LATERAL (
            SELECT count(*) AS endpoints, count(*) FILTER (WHERE is_active AND failure_count > 0) AS failing,
                   count(auto_disabled_at) AS auto_disabled, count(*) FILTER (WHERE NOT is_active AND auto_disabled_at IS NULL) AS disabled_by_hand
            FROM endpoints WHERE app_id = apps.id AND deleted_at IS NULL) AS health
        WHERE deleted_at IS NULL AND id = coalesce($4, id) AND ", IS_SOUGHT, "
        ORDER BY failing + auto_disabled DESC, lower(app_specs.name), id OFFSET $5 LIMIT $6");
    let ((text, upper, lower), search) = (sought(search), permit.service.database.search().await?);
    Ok(search.query(APPS, &[&text, &upper, &lower, &permit.caller.app, &offset, &limit]).await?)
}

pub async fn failing_anywhere(permit: &Permit<Read>) -> Result<Vec<FailingEndpoint>> {
    failing(&permit.service.database, &permit.caller, permit.caller.app).await
}

pub async fn failing_in(app: &OpenApp) -> Result<Vec<FailingEndpoint>> {
    failing(&app.database, &app.caller, Some(app.id)).await
}

/// The ten worst: those that were disabled, then by failures in a row. One that its owner disabled is in no trouble.
async fn failing(database: &Database, caller: &Caller, app: Option<AppId>) -> Result<Vec<FailingEndpoint>> {
    const FAILING: Statement<FailingEndpoint> = sql!(FailingEndpoint => "
        SELECT e.id, slug AS app_slug, (SELECT name FROM app_specs WHERE app_id = a.id) AS app_name, e.is_active, failure_count,
               failing_since, (SELECT spec ->> 'url' FROM endpoint_specs WHERE endpoint_id = e.id) AS url
        FROM endpoints e JOIN apps a ON a.id = app_id
        WHERE e.deleted_at IS NULL AND a.deleted_at IS NULL AND a.id = coalesce($1, a.id)
          AND (e.is_active AND failure_count > 0 OR auto_disabled_at IS NOT NULL)
        ORDER BY e.is_active, failure_count DESC, e.id LIMIT 10");
    let failing = database.search().await?.query(FAILING, &[&app]).await?;
    Ok(failing.into_iter().map(|it| FailingEndpoint { url: caller.shown_url(&it.url).to_owned(), ..it }).collect())
}

pub async fn backlog(app: &OpenApp, endpoint: EndpointId) -> Result<Backlog> {
    let filter =
        DeliveryFilter { endpoint_id: Some(endpoint), status: Some(StatusFilter::Pending), ..Default::default() };
    let waiting = deliveries::list(app, &filter, &Paging { limit: Some(1), ..Paging::default() }).await?.total;

    let dismissal = sql!(Time => "SELECT dismissed_at FROM dismissals WHERE endpoint_id = $1");
    let since = app.database.query_opt(dismissal, &[&endpoint]).await?.unwrap_or(Time::UNIX_EPOCH);
    let criteria = Criteria { endpoint: Some(endpoint), ..all_failures_and_misses(app, (since, Time::MAX_UTC)).await? };
    let search = app.database.search().await?;
    let found = Selection::Matching(criteria).page(&search, app.id, DeliveryId::MIN, COUNT_UP_TO as usize).await?;
    let missed = found.iter().filter(|one| one.missed).count() as i64;
    Ok(Backlog { waiting, recoverable: found.len() as i64, missed, since: found.first().map(|first| first.id.time()) })
}

/// What the endpoint has failed to take so far is no longer in its backlog. A replay can still send it.
pub async fn dismiss(app: &Access<Manage>, endpoint: EndpointId) -> Result<()> {
    const DISMISS: Statement<NoColumns> = sql!("
        INSERT INTO dismissals (endpoint_id, dismissed_at) VALUES ($1, now()) ON CONFLICT (endpoint_id) DO UPDATE SET dismissed_at = now()");
    endpoints::get(app, endpoint).await?;
    let change = change(app).await?;
    change.execute(DISMISS, &[&endpoint]).await?;
    change.commit(Entry::new("endpoint.backlog_dismissed").of(endpoint)).await
}
