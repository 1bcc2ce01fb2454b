//! How an app has done over a period.

use axum::response::Response;
use axum::routing::get;
use chrono::Utc;
use hookhaul_control::page::COUNT_UP_TO;
use hookhaul_shared::model::{Span, Time};
use maud::{Markup, html};

use super::endpoints::no_endpoints;
use super::status::{Names, endpoint_link};
use crate::fields::Fields;
use crate::routes::Routes;
use crate::view::chart::{Chart, Series};
use crate::view::parts::{self, Tone, card, empty, from_now, heading, notice, table};
use crate::view::words::{counted, for_input, milliseconds, number, percent};
use crate::visit::AppVisit;
use hookhaul_control::analytics::{self, Analytics, AnalyticsFilter, Totals};
use hookhaul_control::health::FailingEndpoint;
use hookhaul_control::timeseries::{self, Interval, Point, Step};
use hookhaul_control::{endpoints, health, missed};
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
    let (filter, names) = (period.filter(), endpoints::names(&visit.open).await?);
    let analytics = analytics::analytics(&visit.open, &filter).await?;
    let points = timeseries::timeseries(&visit.open, &filter, &Step { interval: Some(interval) }).await?.data;
    let missed = missed::times(&visit.open, filter.start_date.map_or(Time::UNIX_EPOCH, |start| start.0)).await?;

    let periods = html! {
        nav.switch aria-label="Period" {
            @for other in &PERIODS {
                a href=(visit.here_with("period", Some(other.name))) aria-current=[(other.name == period.name).then_some("true")] { (other.label) }
            }
        }
    };
    let body = html! {
        (heading("Overview", if period.step == Span::Day { "Each day starts at midnight UTC." } else { "" }, periods))
        (failing(&visit, &health::failing_in(&visit.open).await?))
        @if names.is_empty() {
            (no_endpoints(&visit))
        } @else if analytics.totals.total_events == 0 {
            (empty("No events in this period", html! {
                p { "Figures appear here a few seconds after an event. Meanwhile you can send an endpoint a test." }
                a.button href=(visit.to("/endpoints")) { "Go to the endpoints" }
            }))
        }
        @if analytics.totals.total_events > 0 {
            (figures(&visit, &filter, &analytics.totals, missed.len() as i64))
            (charts(&points, &missed, period.step))
            (rankings(&visit, &names, &analytics, &filter))
        }
    };
    Ok(visit.page("Overview", body))
}

fn failing(visit: &AppVisit, worst_first: &[FailingEndpoint]) -> Markup {
    const SHOWN: usize = 3;
    html! {
        @for endpoint in worst_first.iter().take(SHOWN) {
            (notice(if endpoint.is_active { Tone::Warning } else { Tone::Bad }, html! {
                div {
                    strong { (endpoint.url) } @if endpoint.is_active { " is failing." } @else { " has been disabled, and gets no events." }
                    @if let Some(at) = endpoint.failing_since { " The trouble began " (from_now(at)) "." }
                }
                a.button href=(visit.to(format!("/endpoints/{}", endpoint.id))) { "See why" }
            }))
        }
        @if worst_first.len() > SHOWN { p { a href=(visit.to("/endpoints")) { "More endpoints are in trouble" } } }
    }
}

/// An event that was missed did not arrive either.
fn success_rate(totals: &Totals, missed: i64) -> Option<f64> {
    let ended = totals.successful_deliveries + totals.failed_deliveries + missed;
    (ended > 0).then(|| 100.0 * totals.successful_deliveries as f64 / ended as f64)
}

fn in_period(visit: &AppVisit, filter: &AnalyticsFilter, page: &str, name: &str, value: &str) -> String {
    let query = Fields::default().with("since", filter.start_date.map(|start| for_input(start.0)));
    visit.to(format!("/{page}?{}", query.with(name, Some(value)).query()))
}

fn unfinished(totals: &Totals) -> i64 {
    (totals.total_deliveries - totals.successful_deliveries - totals.failed_deliveries).max(0)
}

fn figures(visit: &AppVisit, filter: &AnalyticsFilter, totals: &Totals, missed: i64) -> Markup {
    let (at_most, or_more) = if missed < COUNT_UP_TO { ("", "") } else { ("≤ ", "+") };
    let listed = |count: i64, status, words: &str| {
        html! { @if count > 0 { a href=(in_period(visit, filter, "deliveries", "status", status)) { (number(count)) (words) } " " } }
    };
    parts::figures([
        (
            "Success rate",
            success_rate(totals, missed).map(|rate| format!("{at_most}{}", percent(rate))),
            html! { "of all that no longer wait" },
        ),
        (
            "Deliveries",
            Some(number(totals.total_deliveries)),
            html! { "from " (counted(totals.total_events, "event")) @if unfinished(totals) > 0 { ", " } (listed(unfinished(totals), "pending", " waiting")) },
        ),
        (
            "Did not arrive",
            Some(number(totals.failed_deliveries + missed) + or_more),
            html! { (listed(totals.failed_deliveries, "permanently_failed", " failed")) @if totals.failed_deliveries > 0 && missed > 0 { "and " } (listed(missed, "missed", &format!("{or_more} missed"))) },
        ),
        (
            "Median response",
            totals.p50_response_time_ms.map(milliseconds),
            html! { @if let Some(time) = totals.p95_response_time_ms { "95% within " (milliseconds(time)) } },
        ),
    ])
}

fn charts(points: &[Point], missed: &[Time], span: Span) -> Markup {
    let steps = &points.iter().map(|point| point.timestamp).collect::<Vec<_>>();
    let missed_in = |point: &Point| missed.iter().filter(|at| span.floor(**at) == point.timestamp).count() as i64;
    let counts: Vec<(&Totals, i64)> = points.iter().map(|point| (&point.totals, missed_in(point))).collect();
    let series = |name, tone, value: fn(&Totals, i64) -> Option<f64>| Series {
        name,
        tone,
        values: counts.iter().map(|(totals, missed)| value(totals, *missed)).collect(),
    };
    let volume = vec![
        series("Delivered", Tone::Busy, |totals, _| Some(totals.successful_deliveries as f64)),
        series("Waiting", Tone::Warning, |totals, _| Some(unfinished(totals) as f64)),
        series("Failed", Tone::Bad, |totals, _| Some(totals.failed_deliveries as f64)),
        series("Missed", Tone::Quiet, |_, missed| Some(missed as f64)),
    ];
    let success = vec![series("Success rate", Tone::Good, success_rate)];
    let times = vec![
        series("Median", Tone::Busy, |totals, _| totals.p50_response_time_ms),
        series("95th percentile", Tone::Quiet, |totals, _| totals.p95_response_time_ms),
    ];
    html! {
        (Chart { title: "Deliveries", steps, span, series: volume, words: |count| number(count as i64) }.stacked_bars())
        .halves {
            (Chart { title: "Success rate", steps, span, series: success, words: percent }.lines_up_to(100.0))
            (Chart { title: "Response time", steps, span, series: times, words: milliseconds }.lines())
        }
    }
}

fn rankings(visit: &AppVisit, names: &Names, analytics: &Analytics, filter: &AnalyticsFilter) -> Markup {
    let causes =
        analytics.failure_reasons.iter().map(|cause| vec![html! { (cause.reason) }, html! { (number(cause.count)) }]);
    let events = analytics.top_events.iter().map(|event| {
        let link =
            html! { a href=(in_period(visit, filter, "events", "event_name", &event.event_name)) { code { (event.event_name) } } };
        vec![link, html! { (number(event.count)) }]
    });
    let busiest = analytics.endpoint_performance.iter().take(10).map(|endpoint| {
        vec![
            endpoint_link(visit, names, endpoint.endpoint_id),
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
                    a href=(in_period(visit, filter, "deliveries", "status", "permanently_failed")) { "See the failed deliveries" }
                }
            }))
            (card("Most frequent events", table(&["Event", "Count"], events)))
        }
        @if !analytics.endpoint_performance.is_empty() {
            (card("Busiest endpoints", table(&["Endpoint", "~Attempts", "Succeeded", "~Mean response"], busiest)))
        }
    }
}
