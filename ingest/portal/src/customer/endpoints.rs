//! The list of endpoints.

use axum::response::Response;
use axum::routing::get;
use maud::{Markup, html};

use super::overview::LAST_DAY;
use super::status::endpoint_badges;
use crate::routes::Routes;
use crate::view::parts::{empty, heading, table};
use crate::view::words::{counted, milliseconds, percent};
use crate::visit::AppVisit;
use hookhaul_control::access::Manage;
use hookhaul_control::analytics;
use hookhaul_control::endpoints;
use hookhaul_shared::error::Result;

pub fn routes() -> Routes {
    Routes::new().route("/endpoints", get(list))
}

fn add_button(visit: &AppVisit) -> Markup {
    html! { @if visit.may::<Manage>() { a.button.primary href=(visit.to("/endpoints/new")) { "Add endpoint" } } }
}

pub fn no_endpoints(visit: &AppVisit) -> Markup {
    let next_step = html! {
        p { "An endpoint is a URL of yours. Each event that it subscribes to is signed and posted to it, and retried if it fails. It can also be a queue of yours, or be polled." }
        (add_button(visit))
    };
    empty("No endpoints yet", next_step)
}

async fn list(visit: AppVisit) -> Result<Response> {
    let page = endpoints::list(&visit.open, true, &visit.paging()?).await?;
    let last_day = analytics::analytics(&visit.open, &LAST_DAY.filter()).await?.endpoint_performance;
    let rows = page.data.iter().map(|endpoint| {
        let done = last_day.iter().find(|done| done.endpoint_id == endpoint.id);
        vec![
            html! {
                a.url href=(visit.to(format!("/endpoints/{}", endpoint.id))) { (endpoint.config.url()) }
                @if let Some(description) = &endpoint.config.spec.description { p.hint { (description) } }
            },
            endpoint_badges(endpoint),
            match &endpoint.config.subscriptions[..] {
                [only] if only.event_name == "*" => html! { "All events" },
                [only] => html! { code { (only.event_name) } },
                several => html! { (counted(several.len() as i64, "subscription")) },
            },
            html! { (done.map_or("–".to_owned(), |done| percent(done.success_rate))) },
            html! { (done.and_then(|done| done.avg_response_time_ms).map_or("–".to_owned(), milliseconds)) },
        ]
    });
    let body = html! {
        @if page.total == 0 {
            (heading("Endpoints", "", html! {}))
            (no_endpoints(&visit))
        } @else {
            (heading("Endpoints", "Where events are sent. The figures are of attempts in the last 24 hours.", add_button(&visit)))
            (table(&["Endpoint", "Status", "~Listens to", "~Succeeded", "~Mean response"], rows))
            (visit.pager(&page, "endpoint"))
        }
    };
    Ok(visit.page("Endpoints", body))
}
