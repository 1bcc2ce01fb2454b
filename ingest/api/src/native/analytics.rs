use utoipa_axum::routes;

use super::reply::Reply;
use super::reply::Routes;
use crate::extract::Query;
use hookhaul_control::access::{Access, View};
use hookhaul_control::analytics::{self, Analytics, AnalyticsFilter, Stats};
use hookhaul_control::timeseries::{self, Step, Timeseries};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_analytics)).routes(routes!(get_stats)).routes(routes!(get_timeseries))
}

/// Read totals for a period
///
/// Without dates, for all the history that is kept.
#[utoipa::path(
    get, path = "/webhooks/apps/{app_slug}/analytics", tag = "Analytics",
    params(AnalyticsFilter), responses((status = OK, body = Analytics))
)]
async fn get_analytics(app: Access<View>, Query(filter): Query<AnalyticsFilter>) -> Reply<Analytics> {
    Reply(analytics::analytics(&app, &filter).await)
}

/// Read an app's headline figures
#[utoipa::path(
    get, path = "/webhooks/apps/{app_slug}/stats", tag = "Analytics",
    responses((status = OK, body = Stats))
)]
async fn get_stats(app: Access<View>) -> Reply<Stats> {
    Reply(analytics::stats(&app).await)
}

/// Read totals step by step
#[utoipa::path(
    get, path = "/webhooks/apps/{app_slug}/timeseries", tag = "Analytics",
    params(AnalyticsFilter, Step), responses((status = OK, body = Timeseries))
)]
async fn get_timeseries(
    app: Access<View>,
    Query(filter): Query<AnalyticsFilter>,
    Query(step): Query<Step>,
) -> Reply<Timeseries> {
    Reply(timeseries::timeseries(&app, &filter, &step).await)
}
