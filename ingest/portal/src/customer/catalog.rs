//! The events that an app can send.

use axum::response::Response;
use axum::routing::get;
use maud::html;

use crate::catalog_parts::event_types;
use crate::routes::Routes;
use crate::view::parts::{empty, heading};
use crate::visit::AppVisit;
use hookhaul_control::access::Administer;
use hookhaul_control::catalogs;
use hookhaul_shared::error::Result;

pub fn routes() -> Routes {
    Routes::new().route("/catalog", get(show))
}

async fn show(visit: AppVisit) -> Result<Response> {
    let events = catalogs::offered_to(&visit.open).await?;
    let body = html! {
        (heading("Event catalog", "The events that an endpoint can subscribe to.", html! {}))
        @if events.is_empty() {
            (empty("No events are described yet", html! {
                p { "An endpoint can still subscribe to all events, or to any by its name." }
                @if visit.may::<Administer>() { a.button href=(visit.to("/settings")) { "Choose a catalog" } }
            }))
        }
        (event_types(&events, |_| html! {}))
    };
    Ok(visit.page("Event catalog", body))
}
