//! An endpoint's settings in words. An option that is not in use takes no room.

use chrono::Utc;
use hookhaul_shared::model::endpoint::Tls;
use hookhaul_shared::model::{
    App, BodyFormat, Endpoint, EndpointConfig, EndpointSecrets, EndpointSpec, OrderBy, RetryOn, Wait,
};
use hookhaul_shared::tls::EXPIRY_WARNING;
use maud::{Markup, html};

use super::endpoint_form::schedule::waits_in_words;
use super::status::endpoint_badges;
use crate::view::parts::{Tone, badge, facts};
use crate::view::words::{counted, milliseconds};

type Fact = Option<(&'static str, Markup)>;

pub fn details(endpoint: &Endpoint, app: &App) -> Markup {
    let EndpointConfig { spec: EndpointSpec { shape, policy, limits, .. }, subscriptions, secrets, .. } =
        &endpoint.config;
    let subscriptions = html! {
        @for subscription in subscriptions {
            p {
                @if subscription.event_name == "*" { "All events" } @else { code { (subscription.event_name) } }
                @if subscription.rules() != "{}" { span.muted { " if " } code { (subscription.rules()) } }
            }
        }
    };
    let attempts = html! {
        "Up to " (policy.max_retries) ", of " (policy.timeout_seconds) " s each"
        @if policy.retry_on == RetryOn::AnyFailure { ", whatever the failure" }
        @if let Some(waits) = waits_in_words(policy) { p { "Waits of " (waits) } }
        @if policy.retry_jitter > 0.0 { p { "Waits vary by up to " ((policy.retry_jitter * 100.0).round()) "%" } }
        @if let Some(after) = policy.auto_disable_after { p { "Disabled after failing for " (Wait(after)) } }
    };
    let in_words = [
        limits.rate.map(|rate| {
            format!("{} in {}", counted(rate.max_requests, "request"), milliseconds(rate.duration_ms as f64))
        }),
        limits.batch.map(|batch| {
            format!(
                "Batches of up to {}, within {}",
                counted(batch.max_events, "event"),
                milliseconds(batch.max_wait_ms.into())
            )
        }),
        limits.max_concurrency.map(|most| format!("{most} at once")),
        limits.ordered.then(|| match limits.order_by {
            OrderBy::Endpoint => "One at a time, in order".to_owned(),
            OrderBy::Key => "In order for each key".to_owned(),
        }),
    ];
    let optional = [
        limits.any().then(|| ("Limits", html! { @for limit in in_words.iter().flatten() { p { (limit) } } })),
        (!secrets.headers.is_empty())
            .then(|| ("Headers", html! { @for name in secrets.headers.keys() { p { code { (name) } } } })),
        (shape.body_format == BodyFormat::Raw).then(|| ("Body", html! { "The payload alone" })),
        (shape.body_format == BodyFormat::Cloudevents).then(|| ("Body", html! { "CloudEvents 1.0" })),
        secrets.transformation.as_ref().map(|it| ("Transformation", html! { @match (it.enabled, app.spec.allow_transformations) { (true, true) => "In use", (true, false) => "Not run: the app does not allow it", (false, _) => "Turned off" } })),
    ];
    let first = [("Status", endpoint_badges(endpoint)), ("Listens to", subscriptions), ("Attempts", attempts)];
    let optional = queue(secrets)
        .into_iter()
        .chain(optional)
        .chain(security(&endpoint.config))
        .chain(naming(&endpoint.config.spec));
    facts(first.into_iter().chain(optional.flatten()).chain([("Id", html! { code { (endpoint.id) } })]))
}

fn queue(EndpointSecrets { amqp, sqs, .. }: &EndpointSecrets) -> [Fact; 2] {
    let amqp = amqp.as_ref().map(|amqp| html! {
        p { @if amqp.exchange.is_empty() { "The default exchange" } @else { "Exchange " code { (amqp.exchange) } } }
        p { @match &amqp.routing_key { Some(key) => { "Routing key " code { (key) } }, None => "Routed by the event's name" } }
    });
    let sqs = sqs.as_ref().map(|sqs| html! { "In " code { (sqs.region) } ", as " code { (sqs.access_key_id) } });
    [Some("RabbitMQ").zip(amqp), Some("Amazon SQS").zip(sqs)]
}

fn security(EndpointConfig { spec, secrets, .. }: &EndpointConfig) -> [Fact; 4] {
    let signature = secrets.custom_signature.as_ref().map(|signature| html! {
        p { "HMAC-" (signature.algorithm.as_str().to_uppercase()) " of " code { (signature.content) } ", in " (signature.encoding) }
        @for (name, value) in &signature.headers { p { code { (name) ": " (value) } } }
    });
    let oauth2 = secrets.oauth2.as_ref().map(|oauth2| {
        html! {
            p { code { (oauth2.client_id) } " at " code { (oauth2.token_url) } }
            @if let Some(scope) = &oauth2.scope { p { "Scope " code { (scope) } } }
            @if let Some(audience) = &oauth2.audience { p { "Audience " code { (audience) } } }
        }
    });
    [
        Some("Custom signature").zip(signature),
        Some("OAuth2").zip(oauth2),
        Some("TLS").zip(secrets.tls.as_ref().map(tls)),
        spec.destination.http2.then(|| ("HTTP/2", html! { "Offered" })),
    ]
}

fn tls(tls: &Tls) -> Markup {
    html! {
        @if let Some(end) = tls.client_cert_expires_at {
            @let left = end - Utc::now();
            p {
                "Client certificate, valid until " time datetime=(end.to_rfc3339()) { (end.format("%F")) } " "
                @if left.num_seconds() < 0 { (badge(Tone::Bad, "Expired")) }
                @else if left <= EXPIRY_WARNING { (badge(Tone::Warning, "Expires soon")) }
            }
        }
        @if tls.ca_pem.is_some() { p { "Trusts only its own authority" } }
    }
}

fn naming(EndpointSpec { channels, metadata, uid, .. }: &EndpointSpec) -> [Fact; 3] {
    [
        (!channels.is_empty()).then(|| ("Channels", html! { @for name in channels { code { (name) } " " } })),
        (!metadata.is_empty())
            .then(|| ("Metadata", html! { @for (key, value) in metadata { p { code { (key) } " " (value) } } })),
        uid.as_ref().map(|uid| ("Your name for it", html! { code { (uid) } })),
    ]
}
