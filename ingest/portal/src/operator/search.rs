//! Where the search box leads: straight to what an id names, or to the apps and the tagged events that match.

use axum::response::Response;
use axum::routing::get;
use hookhaul_control::events::Event;
use hookhaul_control::search::{self, FoundApp, IdType, Identified, SearchResult};
use hookhaul_shared::error::Result;
use maud::{Markup, html};

use crate::routes::Routes;
use crate::view::parts::{card, empty, heading, table, time};
use crate::visit::Visit;

pub fn routes() -> Routes {
    Routes::new().route("/search", get(show))
}

async fn show(visit: Visit) -> Result<Response> {
    let (permit, text) = (visit.permit()?, visit.fields.text("q"));
    if text.is_empty() {
        return Ok(visit.frame.redirect("apps"));
    }
    let SearchResult { identified, apps, events } = search::everywhere(&permit, text, &visit.paging()?).await?;
    if let Some(Identified { kind, id, app_slug }) = identified {
        let list = match kind {
            IdType::Event => "events",
            IdType::Delivery => "deliveries",
            IdType::Endpoint => "endpoints",
        };
        return Ok(visit.frame.redirect(&format!("apps/{app_slug}/{list}/{id}")));
    }
    let body = html! {
        (heading("Search", &format!("For “{text}”, in all apps."), html! {}))
        @if !apps.is_empty() { (card("Apps", table(&["App", "Slug"], apps.iter().map(app_row)))) }
        @if events.total > 0 {
            (card("Events with this tag", html! {
                (table(&["Event", "App", "~Deliveries", "~Time"], events.data.iter().map(event_row)))
                (visit.pager(&events, "event"))
            }))
        } @else if apps.is_empty() {
            (empty("Nothing matches", html! {
                p { "Give a part of an app's name or slug, a whole tag, or the id of an event, a delivery or an endpoint." }
                p { "An event is found only for as long as history is kept." }
            }))
        }
    };
    Ok(visit.page("Search", body))
}

fn app_row(app: &FoundApp) -> Vec<Markup> {
    vec![html! { a href={ "apps/" (app.app_slug) } { (app.name) } }, html! { code { (app.app_slug) } }]
}

fn event_row(event: &Event) -> Vec<Markup> {
    vec![
        html! { a href={ "apps/" (event.app_slug) "/events/" (event.event_id) } { code { (event.event_name) } } },
        html! { a href={ "apps/" (event.app_slug) } { (event.app_slug) } },
        html! { (event.delivery_count) },
        time(event.timestamp),
    ]
}
