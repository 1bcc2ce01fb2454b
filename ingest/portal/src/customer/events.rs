//! Finding an event, and seeing where it went and where it did not.

use axum::response::Response;
use axum::routing::{get, post};
use chrono::{TimeDelta, Utc};
use hookhaul_shared::model::{DeliveryId, EventId};
use maud::{Markup, html};

use super::filters::{FilteredList, read_filter};
use super::status::{delivery_state, endpoint_link, explained, skipped};
use crate::fields::Fields;
use crate::routes::Routes;
use crate::view::form::Form;
use crate::view::json::json;
use crate::view::parts::{Tone, badge, card, code, empty, facts, heading, table, time};
use crate::view::words::{Done, for_input};
use crate::visit::AppVisit;
use hookhaul_api::extract::Id;
use hookhaul_control::Content;
use hookhaul_control::access::Administer;
use hookhaul_control::events::{self, Event, EventDetails};
use hookhaul_control::{deliveries, endpoints};
use hookhaul_shared::error::{Code, Error, Result};

const SEARCH: &str = "payload_contains";

pub fn routes() -> Routes {
    Routes::new().route("/events", get(list)).route("/events/{id}", get(show)).route("/events/{id}/erase", post(erase))
}

/// The page of what the text is the id of, if it is one.
async fn named_by(visit: &AppVisit, text: &str) -> Result<Option<String>> {
    let found = match (text.parse::<EventId>(), text.parse::<DeliveryId>()) {
        (Ok(id), _) => events::get(&visit.open, id).await.map(|_| format!("/events/{id}")),
        (_, Ok(id)) => deliveries::get(&visit.open, id).await.map(|_| format!("/deliveries/{id}")),
        _ => return Ok(None),
    };
    let problem = "nothing here has that id; it may be another app's, or older than history is kept";
    let explain = |error: Error| if error.code == Code::NotFound { Error::invalid(SEARCH, problem) } else { error };
    found.map(|page| Some(visit.to(page))).map_err(explain)
}

async fn list(visit: AppVisit) -> Result<Response> {
    let search = visit.fields.text(SEARCH);
    let named = named_by(&visit, search).await;
    if let Ok(Some(page)) = &named {
        return Ok(visit.frame.redirect(page));
    }
    let (mut fields, mut searched) = (visit.fields.clone(), "");
    if search.ends_with(".*") && !fields.has("event_name") {
        fields = fields.without(SEARCH).with("event_name", Some(search));
    } else if !search.is_empty() && !fields.has("since") && named.is_ok() {
        fields = fields.with("since", Some(for_input(Utc::now() - TimeDelta::days(1))));
        searched = "In the last 24 hours. Change “From” to look further back.";
    }
    let found = async {
        named?;
        events::list(&visit.open, &read_filter(&fields)?, &visit.paging()?).await
    };
    let (form, page) = Form::with_result(&fields, found.await);
    let row = |event: &Event| {
        vec![
            html! { a href=(visit.to(format!("/events/{}", event.event_id))) { code { (event.event_name) } } },
            html! { code.muted { (event.event_id) } @if event.erased_at.is_some() { " " (badge(Tone::Quiet, "Erased")) } },
            html! { (event.delivery_count) },
            time(event.timestamp),
        ]
    };
    let list = FilteredList {
        title: "Events",
        about: "Everything that happened, whether or not an endpoint wanted it.",
        form: &form,
        controls: html! {
            (form.text_like(SEARCH, "Search", searched, "An id, or payload text"))
            (form.text_like("event_name", "Event", "", "invoice.*"))
            (form.text("tag", "Tag", ""))
            (form.text("idempotency_key", "Idempotency key", ""))
        },
        found: page.filter(|page| page.total > 0).map(|page| {
            html! { (table(&["Event", "~Id", "~Deliveries", "~Time"], page.data.iter().map(row))) (visit.pager(&page, "event")) }
        }),
        none_yet: empty("No events yet", html! {
            p { "Each event appears here as it happens, with its payload and what became of it." }
            @if visit.may::<Administer>() { p { "Publish the first with " code { "POST /webhooks/apps/" (visit.open.slug) "/trigger" } "." } }
            a.button href=(visit.to("/catalog")) { "See which events there are" }
        }),
    };
    Ok(list.page(&visit))
}

async fn show(visit: AppVisit, Id(id): Id<EventId>) -> Result<Response> {
    let EventDetails { event, content, deliveries, skipped: passed_over } = events::get(&visit.open, id).await?;
    let names = endpoints::names(&visit.open).await?;
    let erase = html! {
        @if visit.may::<Administer>() && event.erased_at.is_none() {
            (visit.confirm(&visit.to(format!("/events/{id}/erase")), "Erase", "Erase this event?", html! {
                p { "Its payload and the answers to it are removed for good, and what is waiting is never sent." }
            }))
        }
    };
    let outcomes = html! {
        @if deliveries.is_empty() && passed_over.is_empty() { p.muted { "There was no endpoint to send it to." } }
        ul.outcomes {
            @for delivery in &deliveries {
                @let (tone, state) = delivery_state(delivery);
                li { (badge(tone, state)) div {
                    (endpoint_link(&visit, &names, delivery.endpoint_id))
                    p.hint { (explained(delivery)) " " a href=(visit.to(format!("/deliveries/{}", delivery.delivery_id))) { "See the attempts" } }
                } }
            }
            @for one in &passed_over {
                li { (badge(Tone::Quiet, "Skipped")) div { (endpoint_link(&visit, &names, one.endpoint_id)) p.hint { (skipped(one.reason)) } } }
            }
        }
    };
    let word = |text: &String| html! { code { (text) } };
    let tag = |tag| html! { a href=(visit.to(format!("/events?{}", Fields::default().with("tag", Some(tag)).query()))) { (word(tag)) } " " };
    let optional = [
        event.deliver_at.map(|at| ("Scheduled for", time(at))),
        event.idempotency_key.as_ref().map(|key| ("Idempotency key", word(key))),
        event.ordering_key.as_ref().map(|key| ("Ordering key", word(key))),
        (!event.channels.is_empty())
            .then(|| ("Channels", html! { @for channel in &event.channels { (word(channel)) " " } })),
        (!event.tags.is_empty()).then(|| ("Tags", html! { @for one in &event.tags { (tag(one)) } })),
    ];
    let details = [("Id", html! { code { (id) } }), ("Accepted", time(event.timestamp))];
    let body = html! {
        (heading(&event.event_name, "An event, and what became of it at each endpoint.", erase))
        .halves {
            div { (card("Endpoints", outcomes)) }
            div { (card("Details", facts(details.into_iter().chain(optional.into_iter().flatten())))) (payload_card(&content)) }
        }
    };
    Ok(visit.page("Event", body))
}

async fn erase(visit: AppVisit, Id(id): Id<EventId>) -> Result<Response> {
    events::erase(&visit.access()?, id).await?;
    Ok(visit.done(Done::Erased, &visit.to(format!("/events/{id}"))))
}

pub fn payload_card(content: &Content) -> Markup {
    match (&content.payload, &content.body) {
        (Some(payload), _) => card("Payload", json(payload.get())),
        (_, Some(body)) => {
            card("Body", html! { p.muted { (content.content_type.as_deref().unwrap_or_default()) } (code(body)) })
        }
        _ if content.payload_withheld => card("Payload", html! { p.muted { "Support is not shown payloads." } }),
        _ => card("Payload", html! { p.muted { "It has been erased." } }),
    }
}
