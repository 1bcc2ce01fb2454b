//! Totals for a period. Everything about a delivery counts at the time its event was accepted.

use std::collections::BTreeMap;

use chrono::{TimeDelta, Utc};
use hookhaul_shared::model::{Counts, EndpointId, Span};
use hookhaul_shared::store::WHOLE_APP;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::access::OpenApp;
use crate::{endpoints, rollups};
use hookhaul_shared::error::Result;
use hookhaul_shared::input::{Moment, period};
use hookhaul_shared::sql;
use hookhaul_shared::store::Statement;

const TOP: usize = 10;

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AnalyticsFilter {
    pub endpoint_id: Option<EndpointId>,
    pub start_date: Option<Moment>,
    pub end_date: Option<Moment>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Totals {
    pub total_events: i64,
    pub total_deliveries: i64,
    pub successful_deliveries: i64,
    /// Failed or expired.
    pub failed_deliveries: i64,
    pub filtered_deliveries: i64,
    /// The percentage of finished deliveries that were delivered.
    pub success_rate: f64,
    /// Of all attempts, as are the percentiles.
    pub avg_response_time_ms: Option<f64>,
    pub p50_response_time_ms: Option<f64>,
    pub p95_response_time_ms: Option<f64>,
    pub p99_response_time_ms: Option<f64>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Analytics {
    #[serde(flatten)]
    pub totals: Totals,
    pub top_events: Vec<EventCount>,
    /// Busiest first.
    pub endpoint_performance: Vec<EndpointPerformance>,
    pub failure_reasons: Vec<ReasonCount>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct EventCount {
    pub event_name: String,
    pub count: i64,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ReasonCount {
    pub reason: String,
    /// Deliveries that ended for this reason.
    pub count: i64,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct EndpointPerformance {
    pub endpoint_id: EndpointId,
    pub endpoint_url: String,
    pub total_attempts: i64,
    pub successful_attempts: i64,
    pub failed_attempts: i64,
    pub avg_response_time_ms: Option<f64>,
    /// The percentage of attempts that succeeded.
    pub success_rate: f64,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Stats {
    pub total_deliveries: i64,
    pub success_rate: f64,
    pub active_endpoints: i64,
    pub failed_deliveries_24h: i64,
}

impl From<&Counts> for Totals {
    fn from(counts: &Counts) -> Self {
        Self {
            total_events: counts.events,
            total_deliveries: counts.deliveries,
            successful_deliveries: counts.delivered,
            failed_deliveries: counts.failed,
            filtered_deliveries: counts.filtered,
            success_rate: counts.success_rate(),
            avg_response_time_ms: counts.mean_response_ms(),
            p50_response_time_ms: counts.response_ms_at(50.0),
            p95_response_time_ms: counts.response_ms_at(95.0),
            p99_response_time_ms: counts.response_ms_at(99.0),
        }
    }
}

pub async fn analytics(app: &OpenApp, filter: &AnalyticsFilter) -> Result<Analytics> {
    let period = period(filter.start_date, filter.end_date, "end_date")?;
    let counts = rollups::total(app, filter.endpoint_id.unwrap_or(WHOLE_APP), period).await?;

    let urls = endpoints::urls(app).await?.into_iter();
    let wanted = urls.filter(|(id, _)| filter.endpoint_id.is_none_or(|wanted| wanted == *id));
    let mut by_endpoint: BTreeMap<_, _> = wanted.map(|(id, url)| (id, (url, Counts::default()))).collect();
    for rollup in rollups::read(app, &by_endpoint.keys().copied().collect::<Vec<_>>(), period, Span::Day).await? {
        by_endpoint.entry(rollup.endpoint_id).or_default().1.add_deliveries(&rollup.counts.0);
    }
    let tried = by_endpoint.into_iter().filter(|(_, (_, counts))| counts.attempts > 0);
    let mut endpoint_performance: Vec<EndpointPerformance> =
        tried.map(|(id, (url, counts))| performance(id, url, &counts)).collect();
    endpoint_performance.sort_by_key(|endpoint| -endpoint.total_attempts);

    Ok(Analytics {
        totals: Totals::from(&counts),
        top_events: top(counts.event_names).map(|(event_name, count)| EventCount { event_name, count }).collect(),
        endpoint_performance,
        failure_reasons: top(counts.failure_reasons).map(|(reason, count)| ReasonCount { reason, count }).collect(),
    })
}

fn performance(endpoint_id: EndpointId, endpoint_url: String, counts: &Counts) -> EndpointPerformance {
    EndpointPerformance {
        endpoint_id,
        endpoint_url,
        total_attempts: counts.attempts,
        successful_attempts: counts.good_attempts,
        failed_attempts: counts.attempts - counts.good_attempts,
        avg_response_time_ms: counts.mean_response_ms(),
        success_rate: counts.attempt_success_rate(),
    }
}

fn top(labels: BTreeMap<String, i64>) -> impl Iterator<Item = (String, i64)> {
    let mut labels: Vec<_> = labels.into_iter().filter(|(_, count)| *count > 0).collect();
    labels.sort_by_key(|(_, count)| -count);
    labels.into_iter().take(TOP)
}

pub async fn stats(app: &OpenApp) -> Result<Stats> {
    const ACTIVE: Statement<i64> =
        sql!(i64 => "SELECT count(*) FROM endpoints WHERE app_id = $1 AND is_active AND deleted_at IS NULL");
    let (first, last) = period(None, None, "")?;
    let ever = rollups::total(app, WHOLE_APP, (first, last)).await?;
    let last_day = rollups::total(app, WHOLE_APP, (Utc::now() - TimeDelta::hours(24), last)).await?;
    Ok(Stats {
        total_deliveries: ever.deliveries,
        success_rate: ever.success_rate(),
        active_endpoints: app.database.query_one(ACTIVE, &[&app.id]).await?,
        failed_deliveries_24h: last_day.failed,
    })
}
