//! Adding and editing an endpoint.

use std::collections::BTreeMap;

use axum::response::Response;
use axum::routing::get;
use hookhaul_shared::model::{
    BodyFormat, EndpointConfig, EndpointId, EndpointSpec, EventDefinition, RateLimit, RetryOn, Subscription,
};
use maud::{Markup, html};

use super::endpoint::address;
use crate::fields::{Fields, optional_json};
use crate::routes::Routes;
use crate::view::form::Form;
use crate::view::parts::{card, heading};
use crate::view::words::Done;
use crate::visit::AppVisit;
use hookhaul_api::extract::Id;
use hookhaul_control::access::Manage;
use hookhaul_control::{catalogs, endpoints};
use hookhaul_shared::error::{Error, Result};

const MAX_REQUESTS: &str = "rate_limit_config.max_requests";
const DURATION_MS: &str = "rate_limit_config.duration_ms";

pub fn routes() -> Routes {
    Routes::new().route("/endpoints/new", get(blank).post(create)).route("/endpoints/{id}/edit", get(edit).post(update))
}

async fn blank(visit: AppVisit) -> Result<Response> {
    visit.access::<Manage>()?;
    let known = catalogs::offered_to(&visit.open).await?;
    let values = filled_in(&EndpointConfig::new(visit.app.spec.endpoint_defaults.spec()), &known);
    Ok(page(&visit, None, &known, &Form::of(values.with("event", known.is_empty().then_some("*")))))
}

async fn create(visit: AppVisit) -> Result<Response> {
    match endpoints::create(&visit.access()?, |endpoint, defaults| apply(&visit.fields, endpoint, defaults)).await {
        Ok(endpoint) => Ok(visit.done(Done::EndpointAdded, &address(&visit, endpoint.id, ""))),
        Err(error) => refused(&visit, None, error).await,
    }
}

async fn edit(visit: AppVisit, Id(id): Id<EndpointId>) -> Result<Response> {
    let (endpoint, known) =
        (endpoints::get(&*visit.access::<Manage>()?, id).await?, catalogs::offered_to(&visit.open).await?);
    Ok(page(&visit, Some(id), &known, &Form::of(filled_in(&endpoint.config, &known))))
}

async fn update(visit: AppVisit, Id(id): Id<EndpointId>) -> Result<Response> {
    let app = visit.access()?;
    endpoints::get(&app, id).await?;
    match endpoints::update(&app, id, |endpoint, defaults| apply(&visit.fields, endpoint, defaults)).await {
        Ok(_) => Ok(visit.done(Done::Saved, &address(&visit, id, ""))),
        Err(error) => refused(&visit, Some(id), error).await,
    }
}

async fn refused(visit: &AppVisit, id: Option<EndpointId>, error: Error) -> Result<Response> {
    Ok(page(visit, id, &catalogs::offered_to(&visit.open).await?, &Form::refused(&visit.fields, error)))
}

fn filled_in(endpoint: &EndpointConfig, known: &[EventDefinition]) -> Fields {
    let EndpointSpec { description, shape, policy, limits, .. } = &endpoint.spec;
    let mut values = Fields::default()
        .with("url", Some(endpoint.url()))
        .with("description", description.as_ref())
        .with("max_retries", Some(policy.max_retries))
        .with("timeout_seconds", Some(policy.timeout_seconds))
        .with("retry_on", Some(policy.retry_on))
        .with("body_format", Some(shape.body_format))
        .with(MAX_REQUESTS, limits.rate.map(|rate| rate.max_requests))
        .with(DURATION_MS, limits.rate.map(|rate| rate.duration_ms))
        .with("max_concurrency", limits.max_concurrency)
        .with("ordered", limits.ordered.then_some("yes"));
    let mut rows: Vec<&Subscription> = endpoint.subscriptions.iter().collect();
    for name in std::iter::once("*").chain(known.iter().map(|event| &event.name[..])) {
        let named: Vec<_> = rows.iter().filter(|row| row.event_name == name).collect();
        if matches!(named[..], [only] if only.rules() == "{}") {
            values.add("event", name);
            rows.retain(|row| row.event_name != name);
        }
    }
    for row in rows {
        values.add("pattern", &row.event_name);
        values.add("filter", if row.rules() == "{}" { "" } else { row.rules() });
    }
    for (name, mask) in &endpoint.secrets.headers {
        values.add("header_name", name);
        values.add("header_value", mask);
    }
    values
}

fn apply(fields: &Fields, endpoint: &mut EndpointConfig, defaults: &EndpointConfig) -> Result<()> {
    let (EndpointSpec { description, destination, shape, policy, limits, .. }, usual) =
        (&mut endpoint.spec, &defaults.spec);
    let number_or = |usual| move |fields: &Fields, name: &str| Ok(fields.number(name)?.unwrap_or(usual));
    fields.set("url", &mut destination.url, Fields::required)?;
    fields.set("description", description, Fields::optional)?;
    fields.set("max_retries", &mut policy.max_retries, number_or(usual.policy.max_retries))?;
    fields.set("timeout_seconds", &mut policy.timeout_seconds, number_or(usual.policy.timeout_seconds))?;
    fields.set("retry_on", &mut policy.retry_on, |fields, name| {
        Ok(fields.optional(name)?.unwrap_or(usual.policy.retry_on))
    })?;
    fields.set("body_format", &mut shape.body_format, |fields, name| {
        Ok(fields.optional(name)?.unwrap_or(usual.shape.body_format))
    })?;
    fields.set("max_concurrency", &mut limits.max_concurrency, Fields::number)?;
    fields.set("ordered", &mut limits.ordered, Fields::ticked)?;
    if fields.changed(&[MAX_REQUESTS, DURATION_MS]) {
        limits.rate = rate(fields)?;
    }
    if fields.changed(&["event", "pattern", "filter"]) {
        endpoint.subscriptions = subscriptions(fields)?;
    }
    if fields.changed(&["header_name", "header_value"]) {
        endpoint.secrets.headers = headers(fields)?;
    }
    Ok(())
}

fn rate(fields: &Fields) -> Result<Option<RateLimit>> {
    match (fields.number(MAX_REQUESTS)?, fields.number(DURATION_MS)?) {
        (None, Some(_)) if fields.changed(&[DURATION_MS]) => {
            Err(Error::invalid(MAX_REQUESTS, "is required with a period"))
        }
        (most, period) => Ok(most.map(|max_requests| RateLimit { duration_ms: period.unwrap_or(1000), max_requests })),
    }
}

/// The rows come first, so that an error's index is that of its row.
fn subscriptions(fields: &Fields) -> Result<Vec<Subscription>> {
    let rows = fields.rows("pattern", "filter");
    // A ticked box would let through what the row's filter holds back.
    let ticked: Vec<&str> =
        fields.all("event").filter(|name| rows.iter().all(|(pattern, _)| pattern != name)).collect();
    if ticked.contains(&"*") && !rows.is_empty() {
        return Err(Error::invalid(
            "subscriptions",
            "“All events” would override the events and filters that you typed; untick it, or clear them",
        ));
    }
    let all = rows.iter().copied().chain(ticked.into_iter().map(|name| (name, ""))).enumerate().map(
        |(index, (name, filter))| {
            if name.contains(',') {
                return Err(Error::invalid(format!("subscriptions[{index}]"), "give one event in each row"));
            }
            let filter_rules = optional_json(&format!("subscriptions[{index}].filter_rules"), filter)?;
            Ok(Subscription { event_name: name.to_owned(), filter_rules })
        },
    );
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

fn page(visit: &AppVisit, id: Option<EndpointId>, known: &[EventDefinition], form: &Form) -> Response {
    let (title, button, back) = match id {
        Some(id) => ("Edit endpoint", "Save", address(visit, id, "")),
        None => ("Add endpoint", "Add endpoint", visit.to("/endpoints")),
    };
    let fields = html! {
        @if id.is_some() { (form.original()) }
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

fn events(known: &[EventDefinition], form: &Form) -> Markup {
    let columns = [("pattern", "Event or pattern", "invoice.*"), ("filter", "Filter", r#"{"amount": {"$gte": 1000}}"#)];
    html! {
        (form.one_of_many("event", "*", html! { "All events" }, "Those added later too."))
        .picks {
            @for event in known { (form.one_of_many("event", &event.name, html! { code { (event.name) } }, &event.description)) }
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
