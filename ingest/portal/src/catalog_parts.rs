//! What customers' pages and operators' pages both show of catalogs.

use std::collections::BTreeMap;

use hookhaul_control::catalogs;
use hookhaul_shared::error::Result;
use hookhaul_shared::model::EventDefinition;
use maud::{Markup, html};

use crate::view::form::Form;
use crate::view::json::json;
use crate::view::parts::{Tone, badge, card};
use crate::visit::Visit;

pub async fn catalog_choice(visit: &Visit, form: &Form) -> Result<Markup> {
    let catalogs = catalogs::names(&visit.permit()?).await?.into_iter().map(|it| (it.slug, it.name));
    let options = [(String::new(), "None".to_owned())].into_iter().chain(catalogs);
    Ok(form.choice("event_catalog_slug", "Event catalog", "The events that the customer picks from.", options))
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
