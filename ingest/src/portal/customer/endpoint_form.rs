//! Adding and editing an endpoint.

use std::collections::BTreeMap;

use axum::response::Response;
use axum::routing::get;
use hookhaul_shared::model::{BodyFormat, EndpointId, RateLimit, RetryOn};
use maud::{Markup, html};

use super::endpoint::address;
use crate::access::Manage;
use crate::api::extract::Id;
use crate::error::{Error, Result};
use crate::matching::Subscription;
use crate::ops::catalogs::{self, AppEvent};
use crate::ops::endpoints::{self, Endpoint, EndpointInput};
use crate::portal::Routes;
use crate::portal::fields::{Fields, optional_json};
use crate::portal::view::form::Form;
use crate::portal::view::parts::{card, heading};
use crate::portal::view::words::Done;
use crate::portal::visit::AppVisit;

const MAX_REQUESTS: &str = "rate_limit_config.max_requests";
const DURATION_MS: &str = "rate_limit_config.duration_ms";

pub fn routes() -> Routes {
    Routes::new().route("/endpoints/new", get(blank).post(create)).route("/endpoints/{id}/edit", get(edit).post(update))
}

async fn blank(visit: AppVisit) -> Result<Response> {
    visit.access::<Manage>()?;
    let (defaults, known) = (visit.app.endpoint_defaults, known_events(&visit).await?);
    let values = Fields::default()
        .with("event", known.is_empty().then_some("*"))
        .with("max_retries", Some(defaults.max_retries))
        .with("retry_on", Some(defaults.retry_on))
        .with("body_format", Some(defaults.body_format));
    Ok(page(&visit, None, &known, &Form::of(values)))
}

async fn create(visit: AppVisit) -> Result<Response> {
    let app = visit.access()?;
    Ok(match async { endpoints::create(&app, read(&visit.fields)?).await }.await {
        Ok(endpoint) => visit.done(Done::EndpointAdded, &address(&visit, endpoint.id, "")),
        Err(error) => page(&visit, None, &known_events(&visit).await?, &Form::refused(&visit.fields, error)),
    })
}

async fn edit(visit: AppVisit, Id(id): Id<EndpointId>) -> Result<Response> {
    let (endpoint, known) = (endpoints::get(&*visit.access::<Manage>()?, id).await?, known_events(&visit).await?);
    Ok(page(&visit, Some(id), &known, &Form::of(filled_in(&endpoint, &known))))
}

async fn update(visit: AppVisit, Id(id): Id<EndpointId>) -> Result<Response> {
    let app = visit.access()?;
    endpoints::get(&app, id).await?;
    Ok(match async { endpoints::update(&app, id, read(&visit.fields)?).await }.await {
        Ok(_) => visit.done(Done::Saved, &address(&visit, id, "")),
        Err(error) => page(&visit, Some(id), &known_events(&visit).await?, &Form::refused(&visit.fields, error)),
    })
}

async fn known_events(visit: &AppVisit) -> Result<Vec<AppEvent>> {
    Ok(catalogs::events_of_app(&visit.open).await?.events)
}

fn filled_in(endpoint: &Endpoint, known: &[AppEvent]) -> Fields {
    let mut values = Fields::default()
        .with("url", Some(&endpoint.url))
        .with("description", endpoint.description.as_ref())
        .with("max_retries", Some(endpoint.max_retries))
        .with("timeout_seconds", Some(endpoint.timeout_seconds))
        .with("retry_on", Some(endpoint.retry_on))
        .with("body_format", Some(endpoint.body_format))
        .with(MAX_REQUESTS, endpoint.rate_limit_config.map(|rate| rate.max_requests))
        .with(DURATION_MS, endpoint.rate_limit_config.map(|rate| rate.duration_ms))
        .with("max_concurrency", endpoint.max_concurrency)
        .with("ordered", endpoint.ordered.then_some("yes"));
    for Subscription { event_name, filter_rules } in &endpoint.subscriptions {
        let filter = filter_rules.as_ref().map(|rules| rules.get()).filter(|rules| *rules != "{}");
        let has_box = event_name == "*" || known.iter().any(|event| event.event_name == *event_name);
        let is_alone = endpoint.subscriptions.iter().filter(|other| other.event_name == *event_name).count() == 1;
        if has_box && is_alone && filter.is_none() {
            values.add("event", event_name);
        } else {
            values.add("pattern", event_name);
            values.add("filter", filter.unwrap_or_default());
        }
    }
    for (name, mask) in &endpoint.headers {
        values.add("header_name", name);
        values.add("header_value", mask);
    }
    values
}

fn read(fields: &Fields) -> Result<EndpointInput> {
    let duration_ms = fields.number(DURATION_MS)?.unwrap_or(1000);
    Ok(EndpointInput {
        url: Some(Some(fields.required("url")?)),
        description: Some(fields.optional("description")?),
        subscriptions: Some(Some(subscriptions(fields)?)),
        headers: Some(Some(headers(fields)?)),
        max_retries: Some(fields.number("max_retries")?),
        timeout_seconds: Some(fields.number("timeout_seconds")?),
        retry_on: Some(fields.optional("retry_on")?),
        body_format: Some(fields.optional("body_format")?),
        rate_limit_config: Some(
            fields.number(MAX_REQUESTS)?.map(|max_requests| RateLimit { duration_ms, max_requests }),
        ),
        max_concurrency: Some(fields.number("max_concurrency")?),
        ordered: Some(Some(fields.has("ordered"))),
        ..EndpointInput::default()
    })
}

/// The rows come first, so that an error's index is that of its row.
fn subscriptions(fields: &Fields) -> Result<Vec<Subscription>> {
    let rows = fields.rows("pattern", "filter");
    // A ticked box would let through what the row's filter holds back.
    let ticked = fields.all("event").filter(|name| rows.iter().all(|(pattern, _)| pattern != name));
    let all = rows.iter().copied().chain(ticked.map(|name| (name, ""))).enumerate().map(|(index, (name, filter))| {
        let filter_rules = optional_json(&format!("subscriptions[{index}].filter_rules"), filter)?;
        Ok(Subscription { event_name: name.to_owned(), filter_rules })
    });
    let all = all.collect::<Result<Vec<_>>>()?;
    if all.is_empty() { Err(Error::invalid("subscriptions", "choose at least one event")) } else { Ok(all) }
}

fn headers(fields: &Fields) -> Result<BTreeMap<String, String>> {
    let mut headers = BTreeMap::new();
    for (name, value) in fields.rows("header_name", "header_value") {
        if headers.insert(name.to_owned(), value.to_owned()).is_some() {
            return Err(Error::invalid(format!("headers.{name}"), "is given twice"));
        }
    }
    Ok(headers)
}

fn page(visit: &AppVisit, id: Option<EndpointId>, known: &[AppEvent], form: &Form) -> Response {
    let (title, button, back) = match id {
        Some(id) => ("Edit endpoint", "Save", address(visit, id, "")),
        None => ("Add endpoint", "Add endpoint", visit.to("/endpoints")),
    };
    let fields = html! {
        (card("Destination", html! {
            (form.text_like("url", "URL", "Events are posted here.", "https://example.com/webhooks"))
            (form.text("description", "Description", "Optional, and only for you."))
        }))
        (card("Events", events(known, form)))
        details.card open[id.is_some() || form.is_refused()] {
            summary { "Headers, retries and limits" }
            (advanced(form))
        }
        (form.rest())
        .actions { button.primary { (button) } a.button href=(back) { "Cancel" } }
    };
    form.answer(
        visit.page(title, html! { .narrow { (heading(title, "", html! {})) (visit.post(&visit.frame.path, fields)) } }),
    )
}

fn events(known: &[AppEvent], form: &Form) -> Markup {
    let columns = [("pattern", "Event or pattern", "invoice.*"), ("filter", "Filter", r#"{"amount": {"$gte": 1000}}"#)];
    html! {
        (form.one_of_many("event", "*", html! { "All events" }, "Those added later too."))
        .picks {
            @for event in known { (form.one_of_many("event", &event.event_name, html! { code { (event.event_name) } }, &event.description)) }
        }
        fieldset {
            legend { "By name or pattern, with an optional filter" }
            p.hint { "A filter is JSON that tests the payload, with $eq, $ne, $gt, $gte, $lt, $lte, $in, $nin, $contains, $exists, $and and $or." }
            (form.rows("subscriptions", columns, "Another event"))
        }
        (form.group_problem("subscriptions"))
    }
}

fn advanced(form: &Form) -> Markup {
    let columns = [("header_name", "Header name", "Authorization"), ("header_value", "Header value", "Bearer …")];
    let retry_on = [(RetryOn::Transient, "Timeouts, 5xx, 408 and 429"), (RetryOn::AnyFailure, "Any failure")];
    let formats = [(BodyFormat::Envelope, "Type, timestamp and data"), (BodyFormat::Raw, "The payload alone")];
    html! {
        fieldset {
            legend { "Headers" }
            p.hint { "Sent with every request. Values are stored encrypted and never shown again; leave the stars to keep one." }
            (form.rows("headers", columns, "Another header"))
            (form.group_problem("headers"))
        }
        .pairs {
            (form.text("max_retries", "Attempts", "From 1 to 32, the first included."))
            (form.text_like("timeout_seconds", "Timeout in seconds", "From 1 to 60.", "30"))
            (form.choice("retry_on", "Retry after", "", retry_on))
            (form.choice("body_format", "Body", "", formats))
            (form.text_like(MAX_REQUESTS, "Most requests", "", "No limit"))
            (form.text_like(DURATION_MS, "In this many milliseconds", "", "1000"))
            (form.text_like("max_concurrency", "Most requests at once", "", "No limit"))
        }
        (form.tick("ordered", "Deliver in order", "One at a time. A delivery that awaits its retry holds back the rest."))
    }
}
