//! The events that an app can send.

use std::collections::BTreeMap;

use axum::response::Response;
use axum::routing::get;
use maud::{Markup, html};

use crate::access::Administer;
use crate::error::Result;
use crate::matching::EventDefinition;
use crate::ops::catalogs;
use crate::portal::Routes;
use crate::portal::view::json::json;
use crate::portal::view::parts::{Tone, badge, card, empty, heading};
use crate::portal::visit::AppVisit;

pub fn routes() -> Routes {
    Routes::new().route("/catalog", get(show))
}

async fn show(visit: AppVisit) -> Result<Response> {
    let mut events = catalogs::of_app(&visit.open).await?.map(|catalog| catalog.events).unwrap_or_default();
    events.retain(|event| !event.is_archived);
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

pub fn event_types(events: &[EventDefinition], actions: impl Fn(&EventDefinition) -> Markup) -> Markup {
    let mut groups: BTreeMap<&str, Vec<&EventDefinition>> = BTreeMap::new();
    for event in events {
        groups.entry(event.group.as_deref().unwrap_or("Events")).or_default().push(event);
    }
    html! {
        @for (group, events) in groups {
            (card(group, html! {
                @for event in events {
                    details.entry {
                        summary {
                            code { (event.name) }
                            @if event.is_archived { (badge(Tone::Quiet, "Archived")) }
                            span.muted { (event.description) }
                        }
                        .halves {
                            @for (title, text) in [("Example", &event.example_payload), ("Schema", &event.schema)] {
                                div {
                                    h3 { (title) }
                                    @match text { Some(text) => (json(text.get())), None => p.muted { "None is given." } }
                                }
                            }
                        }
                        (actions(event))
                    }
                }
            }))
        }
    }
}
