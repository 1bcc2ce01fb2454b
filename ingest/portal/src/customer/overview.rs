//! How an app has done over a period.

use axum::response::Response;
use axum::routing::get;
use chrono::Utc;
use hookhaul_shared::model::Span;
use maud::{Markup, html};

use super::endpoints::no_endpoints;
use super::status::{Urls, endpoint_link};
use crate::fields::Fields;
use crate::routes::Routes;
use crate::view::chart::{Chart, Series};
use crate::view::parts::{Tone, card, empty, heading, notice, table};
use crate::view::words::{counted, for_input, milliseconds, number, percent};
use crate::visit::AppVisit;
use hookhaul_control::analytics::{self, Analytics, AnalyticsFilter, Totals};
use hookhaul_control::timeseries::{self, Interval, Point, Step};
use hookhaul_control::{endpoints, health};
use hookhaul_shared::error::Result;
use hookhaul_shared::input::Moment;

/// Whole steps up to the present one, which makes for the fewest rollups to read.
pub struct Period {
    name: &'static str,
    label: &'static str,
    step: Span,
    steps: i32,
}

pub const LAST_DAY: Period = Period { name: "24h", label: "24 hours", step: Span::Hour, steps: 24 };
const PERIODS: [Period; 4] = [
    Period { name: "1h", label: "1 hour", step: Span::Minute, steps: 60 },
    LAST_DAY,
    Period { name: "7d", label: "7 days", step: Span::Day, steps: 7 },
    Period { name: "30d", label: "30 days", step: Span::Day, steps: 30 },
];

impl Period {
    pub fn filter(&self) -> AnalyticsFilter {
        let end = self.step.floor(Utc::now()) + self.step.length();
        let start = end - self.step.length() * self.steps;
        AnalyticsFilter { endpoint_id: None, start_date: Some(Moment(start)), end_date: Some(Moment(end)) }
    }
}

pub fn routes() -> Routes {
    Routes::new().route("/", get(show))
}

async fn show(visit: AppVisit) -> Result<Response> {
    let period = PERIODS.iter().find(|period| period.name == visit.fields.text("period")).unwrap_or(&LAST_DAY);
    let interval = match period.step {
        Span::Minute => Interval::Minute,
        Span::Hour => Interval::Hour,
        Span::Day => Interval::Day,
    };
    let (filter, urls) = (period.filter(), endpoints::urls(&visit.open).await?);
    let analytics = analytics::analytics(&visit.open, &filter).await?;
    let points = timeseries::timeseries(&visit.open, &filter, &Step { interval: Some(interval) }).await?.data;

    let periods = html! {
        nav.switch aria-label="Period" {
            @for other in &PERIODS {
                a href=(visit.here_with("period", Some(other.name))) aria-current=[(other.name == period.name).then_some("true")] { (other.label) }
            }
        }
    };
    let body = html! {
        (heading("Overview", if period.step == Span::Day { "Each day starts at midnight UTC." } else { "" }, periods))
        @if let [worst, others @ ..] = &health::failing_in(&visit.open).await?[..] {
            (notice(Tone::Warning, html! {
                p {
                    strong { (worst.url) } @if worst.is_active { " is failing" } @else { " has been disabled" }
                    @if !others.is_empty() { ", and it is not the only endpoint in trouble" } "."
                }
                a.button href=(visit.to(format!("/endpoints/{}", worst.id))) { "See why" }
            }))
        }
        @if urls.is_empty() {
            (no_endpoints(&visit))
        } @else if analytics.totals.total_events == 0 {
            (empty("No events in this period", html! {
                p { "Figures appear here a few seconds after an event. Meanwhile you can send an endpoint a test." }
                a.button href=(visit.to("/endpoints")) { "Go to the endpoints" }
            }))
        }
        @if analytics.totals.total_events > 0 {
            (figures(&analytics.totals))
            (charts(&points, period.step))
            (rankings(&visit, &urls, &analytics, &filter))
        }
    };
    Ok(visit.page("Overview", body))
}

fn success_rate(totals: &Totals) -> Option<f64> {
    (totals.successful_deliveries + totals.failed_deliveries > 0).then_some(totals.success_rate)
}

fn unfinished(totals: &Totals) -> i64 {
    (totals.total_deliveries - totals.successful_deliveries - totals.failed_deliveries).max(0)
}

fn figures(totals: &Totals) -> Markup {
    let figures = [
        ("Success rate", success_rate(totals).map(percent), "of finished deliveries".to_owned()),
        (
            "Deliveries",
            Some(number(totals.total_deliveries)),
            format!("from {}", counted(totals.total_events, "event")),
        ),
        ("Failed", Some(number(totals.failed_deliveries)), format!("and {} still waiting", number(unfinished(totals)))),
        (
            "Median response",
            totals.p50_response_time_ms.map(milliseconds),
            totals.p95_response_time_ms.map(|time| format!("95% within {}", milliseconds(time))).unwrap_or_default(),
        ),
    ];
    html! {
        dl.figures {
            @for (name, figure, more) in figures {
                .card { dt { (name) } dd { strong { (figure.as_deref().unwrap_or("–")) } span.muted { (more) } } }
            }
        }
    }
}

fn charts(points: &[Point], span: Span) -> Markup {
    let steps = &points.iter().map(|point| point.timestamp).collect::<Vec<_>>();
    let series = |name, tone, value: fn(&Totals) -> Option<f64>| Series {
        name,
        tone,
        values: points.iter().map(|point| value(&point.totals)).collect(),
    };
    let volume = vec![
        series("Delivered", Tone::Busy, |totals| Some(totals.successful_deliveries as f64)),
        series("Waiting", Tone::Warning, |totals| Some(unfinished(totals) as f64)),
        series("Failed", Tone::Bad, |totals| Some(totals.failed_deliveries as f64)),
    ];
    let success = vec![series("Success rate", Tone::Good, success_rate)];
    let times = vec![
        series("Median", Tone::Busy, |totals| totals.p50_response_time_ms),
        series("95th percentile", Tone::Quiet, |totals| totals.p95_response_time_ms),
    ];
    html! {
        (Chart { title: "Deliveries", steps, span, series: volume, words: |count| number(count as i64) }.stacked_bars())
        .halves {
            (Chart { title: "Success rate", steps, span, series: success, words: percent }.lines_up_to(100.0))
            (Chart { title: "Response time", steps, span, series: times, words: milliseconds }.lines())
        }
    }
}

fn rankings(visit: &AppVisit, urls: &Urls, analytics: &Analytics, filter: &AnalyticsFilter) -> Markup {
    let in_period = |page: &str, name: &str, value: &str| {
        let query = Fields::default().with("since", filter.start_date.map(|start| for_input(start.0)));
        visit.to(format!("/{page}?{}", query.with(name, Some(value)).query()))
    };
    let causes =
        analytics.failure_reasons.iter().map(|cause| vec![html! { (cause.reason) }, html! { (number(cause.count)) }]);
    let events = analytics.top_events.iter().map(|event| {
        let link =
            html! { a href=(in_period("events", "event_name", &event.event_name)) { code { (event.event_name) } } };
        vec![link, html! { (number(event.count)) }]
    });
    let busiest = analytics.endpoint_performance.iter().take(10).map(|endpoint| {
        vec![
            endpoint_link(visit, urls, endpoint.endpoint_id),
            html! { (number(endpoint.total_attempts)) },
            html! { (percent(endpoint.success_rate)) },
            html! { (endpoint.avg_response_time_ms.map(milliseconds).unwrap_or_default()) },
        ]
    });
    html! {
        .halves {
            (card("Main causes of failure", html! {
                @if analytics.failure_reasons.is_empty() {
                    p.muted { "No delivery failed in this period." }
                } @else {
                    (table(&["Cause", "Deliveries"], causes))
                    a href=(in_period("deliveries", "status", "permanently_failed")) { "See the failed deliveries" }
                }
            }))
            (card("Most frequent events", table(&["Event", "Count"], events)))
        }
        @if !analytics.endpoint_performance.is_empty() {
            (card("Busiest endpoints", table(&["Endpoint", "~Attempts", "Succeeded", "~Mean response"], busiest)))
        }
    }
}
