//! The failing and the disabled endpoints of all apps.

use axum::response::Response;
use axum::routing::get;
use hookhaul_control::endpoints::{self, EndpointHealth, EndpointSummary};
use hookhaul_shared::error::Result;
use maud::{Markup, html};

use crate::routes::Routes;
use crate::view::parts::{Tone, badge, empty, from_now, heading, table};
use crate::view::words::number;
use crate::visit::Visit;

const KINDS: [(EndpointHealth, &str); 2] =
    [(EndpointHealth::Failing, "Failing"), (EndpointHealth::Disabled, "Disabled")];

pub fn routes() -> Routes {
    Routes::new().route("/health", get(list))
}

async fn list(visit: Visit) -> Result<Response> {
    let permit = visit.permit()?;
    let health = visit.fields.optional("health")?.unwrap_or(EndpointHealth::Failing);
    let page = endpoints::across_apps(&permit, Some(health), &visit.paging()?).await?;
    let switch = html! {
        nav.switch aria-label="Health" {
            @for (kind, label) in KINDS {
                a href={ "health?health=" (kind) } aria-current=[(kind == health).then_some("page")] { (label) }
            }
        }
    };
    let body = html! {
        (heading("Health", "The endpoints of all apps. One is failing while its latest attempt has failed.", switch))
        @if page.total == 0 {
            (empty(&format!("No endpoint is {health}"), html! {}))
        } @else {
            (table(&["Endpoint", "~App", "Status", "~Failures in a row", "~Began", "~Last failure"], page.data.iter().map(row)))
            (visit.pager(&page, "endpoint"))
        }
    };
    Ok(visit.page("Health", body))
}

fn row(endpoint: &EndpointSummary) -> Vec<Markup> {
    let EndpointSummary { id, app_slug, url, description, .. } = endpoint;
    let name = url.clone().or_else(|| description.clone()).unwrap_or_else(|| id.to_string());
    vec![
        html! { a.url href={ "apps/" (app_slug) "/endpoints/" (id) } { (name) } },
        html! { a href={ "apps/" (app_slug) } { (endpoint.app_name) } },
        match endpoint.health {
            EndpointHealth::Healthy => badge(Tone::Good, "Healthy"),
            EndpointHealth::Failing => badge(Tone::Warning, "Failing"),
            EndpointHealth::Disabled if endpoint.auto_disabled => badge(Tone::Bad, "Disabled"),
            EndpointHealth::Disabled => badge(Tone::Quiet, "Switched off"),
        },
        html! { (number(endpoint.failure_count.into())) },
        endpoint.failing_since.map(from_now).unwrap_or_default(),
        endpoint.last_failure_at.map(from_now).unwrap_or_default(),
    ]
}
