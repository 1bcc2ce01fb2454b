//! Headers, attempts and limits.

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::EndpointType::{Amqp, Http, Poll, Sqs};
use hookhaul_shared::model::{BodyFormat, EndpointConfig, EndpointSpec, OrderBy, RateLimit, RetryOn};
use maud::{Markup, html};

use super::destination::only_for;
use super::pairs;
use super::reading::or_default;
use crate::fields::Fields;
use crate::view::form::Form;

const MAX_REQUESTS: &str = "rate_limit_config.max_requests";
const DURATION_MS: &str = "rate_limit_config.duration_ms";

pub fn fill(values: Fields, endpoint: &EndpointConfig) -> Fields {
    let EndpointSpec { shape, policy, limits, .. } = &endpoint.spec;
    let values = values
        .with("max_retries", Some(policy.max_retries))
        .with("timeout_seconds", Some(policy.timeout_seconds))
        .with("retry_on", Some(policy.retry_on))
        .with("body_format", Some(shape.body_format))
        .with(MAX_REQUESTS, limits.rate.map(|rate| rate.max_requests))
        .with(DURATION_MS, limits.rate.map(|rate| rate.duration_ms))
        .with("max_concurrency", limits.max_concurrency)
        .with("ordered", limits.ordered.then_some("yes"))
        .with("order_by", Some(limits.order_by));
    pairs::fill(values, "header", &endpoint.secrets.headers)
}

pub fn apply(fields: &Fields, endpoint: &mut EndpointConfig, defaults: &EndpointConfig) -> Result<()> {
    let (EndpointSpec { shape, policy, limits, .. }, usual) = (&mut endpoint.spec, &defaults.spec);
    let number_or = |usual| move |fields: &Fields, name: &str| Ok(fields.number(name)?.unwrap_or(usual));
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
    fields.set("order_by", &mut limits.order_by, or_default)?;
    pairs::set(fields, "header", "headers", &mut endpoint.secrets.headers)
}

fn rate(fields: &Fields) -> Result<Option<RateLimit>> {
    match (fields.number(MAX_REQUESTS)?, fields.number(DURATION_MS)?) {
        (None, Some(_)) if fields.changed(&[DURATION_MS]) => {
            Err(Error::invalid(MAX_REQUESTS, "is required with a period"))
        }
        (most, period) => Ok(most.map(|max_requests| RateLimit { duration_ms: period.unwrap_or(1000), max_requests })),
    }
}

pub fn controls(form: &Form) -> Markup {
    let columns = [("header_name", "Header name", "Authorization"), ("header_value", "Header value", "Bearer …")];
    let retry_on = [(RetryOn::Transient, "Timeouts, 5xx, 408 and 429"), (RetryOn::AnyFailure, "Any failure")];
    let formats = [
        (BodyFormat::Envelope, "Type, timestamp and data"),
        (BodyFormat::Raw, "The payload alone"),
        (BodyFormat::Cloudevents, "CloudEvents 1.0"),
    ];
    let orders = [(OrderBy::Endpoint, "All events"), (OrderBy::Key, "Events with the same ordering key")];
    html! {
        (only_for(&[Http, Amqp, Sqs], html! { fieldset {
            legend { "Headers" }
            p.hint { "Sent with every event. Values are stored encrypted and never shown again; leave the stars to keep one." }
            (form.rows("headers", columns, "Another header"))
            (form.group_problem("headers"))
        } }))
        (only_for(&[Poll], html! { p.hint { "Each poll that takes an event is an attempt. It fails unless it is acknowledged within the timeout." } }))
        .pairs {
            (form.text("max_retries", "Attempts", "From 1 to 32, the first included."))
            (form.text_like("timeout_seconds", "Timeout in seconds", "From 1 to 60.", "30"))
            (only_for(&[Http], form.choice("retry_on", "Retry after", "", retry_on)))
            (only_for(&[Http, Amqp, Sqs], form.choice("body_format", "Body", "", formats)))
        }
        .pairs {
            (form.text_like(MAX_REQUESTS, "Most requests", "", "No limit"))
            (form.text_like(DURATION_MS, "In this many milliseconds", "", "1000"))
            (form.text_like("max_concurrency", "Most requests at once", "", "No limit"))
        }
        (form.tick("ordered", "Deliver in order", "One at a time. A delivery that awaits its retry holds back the rest."))
        (form.choice("order_by", "Order applies to", "By key, events with different keys go side by side.", orders))
    }
}
