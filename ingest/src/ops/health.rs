//! What needs someone's attention: apps by their failing endpoints, and what an outage has cost one endpoint.

use chrono::{TimeDelta, Utc};
use hookhaul_shared::model::{AppId, DeliveryId, EndpointId, Span, Time};
use hookhaul_shared::store::selection::{Criteria, Selection};

use super::deliveries::{self, DeliveryFilter, StatusFilter};
use super::endpoints::Endpoint;
use super::page::{COUNT_UP_TO, Paging};
use super::replays::all_failures_and_misses;
use crate::access::{OpenApp, Permit, Read};
use crate::error::Result;
use crate::service::Service;

pub struct AppHealth {
    pub slug: String,
    pub name: String,
    pub is_active: bool,
    pub endpoints: i64,
    /// Active, and their latest attempt failed.
    pub failing: i64,
    pub auto_disabled: i64,
}

pub struct FailingEndpoint {
    pub id: EndpointId,
    pub app_slug: String,
    pub app_name: String,
    pub url: String,
    pub is_active: bool,
    pub failure_count: i32,
    pub failing_since: Option<Time>,
}

/// The counts stop at `COUNT_UP_TO`.
pub struct Backlog {
    /// Deliveries that are yet to be sent.
    pub waiting: i64,
    /// A time before the trouble began.
    pub since: Time,
    /// Events from then on that failed, expired or were missed.
    pub recoverable: i64,
}

/// Those with the most trouble first.
pub async fn apps(permit: &Permit<Read>, search: Option<&str>, offset: i64, limit: i64) -> Result<Vec<AppHealth>> {
    const APPS: &str = "
        SELECT slug, name, is_active, health.* FROM apps CROSS JOIN LATERAL (
            SELECT count(*) AS endpoints, count(*) FILTER (WHERE is_active AND failure_count > 0) AS failing,
                   count(auto_disabled_at) AS auto_disabled
            FROM endpoints WHERE app_id = apps.id AND deleted_at IS NULL) AS health
        WHERE deleted_at IS NULL AND id = coalesce($1, id)
          AND ($2::text IS NULL OR strpos(lower(slug), lower($2)) > 0 OR strpos(lower(name), lower($2)) > 0)
        ORDER BY failing + auto_disabled DESC, lower(name), id OFFSET $3 LIMIT $4";
    let rows =
        permit.service.database.search().await?.query(APPS, &[&permit.caller.app, &search, &offset, &limit]).await?;
    let apps = rows.iter().map(|row| AppHealth {
        slug: row.get("slug"),
        name: row.get("name"),
        is_active: row.get("is_active"),
        endpoints: row.get("endpoints"),
        failing: row.get("failing"),
        auto_disabled: row.get("auto_disabled"),
    });
    Ok(apps.collect())
}

pub async fn failing_anywhere(permit: &Permit<Read>) -> Result<Vec<FailingEndpoint>> {
    failing(&permit.service, permit.caller.app).await
}

pub async fn failing_in(app: &OpenApp) -> Result<Vec<FailingEndpoint>> {
    failing(&app.service, Some(app.id)).await
}

/// The ten with the most failures in a row. One that its owner disabled is in no trouble.
async fn failing(service: &Service, app: Option<AppId>) -> Result<Vec<FailingEndpoint>> {
    const FAILING: &str = "
        SELECT e.id, slug, name, url, e.is_active, failure_count, failing_since FROM endpoints e JOIN apps a ON a.id = app_id
        WHERE e.deleted_at IS NULL AND a.deleted_at IS NULL AND a.id = coalesce($1, a.id)
          AND (e.is_active AND failure_count > 0 OR auto_disabled_at IS NOT NULL)
        ORDER BY failure_count DESC, e.id LIMIT 10";
    let rows = service.database.search().await?.query(FAILING, &[&app]).await?;
    let endpoints = rows.iter().map(|row| FailingEndpoint {
        id: row.get("id"),
        app_slug: row.get("slug"),
        app_name: row.get("name"),
        url: row.get("url"),
        is_active: row.get("is_active"),
        failure_count: row.get("failure_count"),
        failing_since: row.get("failing_since"),
    });
    Ok(endpoints.collect())
}

/// Looks back to the endpoint's last success, and a day at least.
pub async fn backlog(app: &OpenApp, endpoint: &Endpoint) -> Result<Backlog> {
    let newest = async |status| {
        let filter = DeliveryFilter { endpoint_id: Some(endpoint.id), status: Some(status), ..Default::default() };
        deliveries::list(app, &filter, &Paging { limit: Some(1), ..Paging::default() }).await
    };
    let waiting = newest(StatusFilter::Pending).await?.total;
    let last_success = newest(StatusFilter::Delivered).await?.data.pop().map(|delivery| delivery.timestamp);
    let now = Utc::now();
    let since = Span::Minute.floor(last_success.unwrap_or(endpoint.created_at).min(now - TimeDelta::days(1)));

    let criteria = Criteria { endpoint: Some(endpoint.id), ..all_failures_and_misses(app, (since, now)).await? };
    let search = app.service.database.search().await?;
    let found = Selection::Matching(criteria).page(&search, app.id, DeliveryId::MIN, COUNT_UP_TO as usize).await?;
    Ok(Backlog { waiting, since, recoverable: found.len() as i64 })
}
