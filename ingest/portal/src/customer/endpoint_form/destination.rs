//! Where an endpoint's events go: to a URL, to a poller, or into a queue.

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::endpoint::MASK;
use hookhaul_shared::model::{EndpointConfig, EndpointType};
use maud::{Markup, html};

use super::reading::or_default;
use crate::fields::Fields;
use crate::view::form::Form;

const TYPE: &str = "type";
const BROKER: &str = "amqp.url";
const EXCHANGE: &str = "amqp.exchange";
const ROUTING_KEY: &str = "amqp.routing_key";
const QUEUE: &str = "sqs.queue_url";
const REGION: &str = "sqs.region";
const KEY_ID: &str = "sqs.access_key_id";
const SECRET_KEY: &str = "sqs.secret_access_key";

const TYPES: [(EndpointType, &str); 4] = [
    (EndpointType::Http, "Webhook"),
    (EndpointType::Poll, "Polling"),
    (EndpointType::Amqp, "RabbitMQ"),
    (EndpointType::Sqs, "Amazon SQS"),
];

pub fn fill(values: Fields, endpoint: &EndpointConfig) -> Fields {
    let (amqp, sqs) =
        (endpoint.secrets.amqp.clone().unwrap_or_default(), endpoint.secrets.sqs.clone().unwrap_or_default());
    values
        .with(TYPE, Some(endpoint.spec.destination.kind))
        .with("url", endpoint.spec.destination.http_url())
        .with(BROKER, Some(amqp.url))
        .with(EXCHANGE, Some(amqp.exchange))
        .with(ROUTING_KEY, amqp.routing_key)
        .with(QUEUE, Some(sqs.queue_url))
        .with(REGION, Some(sqs.region))
        .with(KEY_ID, Some(sqs.access_key_id))
        .with(SECRET_KEY, Some(sqs.secret_access_key))
}

/// The fields of every type are sent, and only those of the chosen one count.
pub fn apply(fields: &Fields, endpoint: &mut EndpointConfig) -> Result<()> {
    let (destination, secrets) = (&mut endpoint.spec.destination, &mut endpoint.secrets);
    let before = destination.kind;
    fields.set(TYPE, &mut destination.kind, or_default)?;
    if destination.kind != or_default(fields, TYPE)?
        && fields.changed(&["url", BROKER, EXCHANGE, ROUTING_KEY, QUEUE, REGION, KEY_ID, SECRET_KEY])
    {
        return Err(Fields::changed_elsewhere(TYPE));
    }
    let (amqp, sqs) = (secrets.amqp.take(), secrets.sqs.take());
    match destination.kind {
        EndpointType::Http if before != EndpointType::Http => destination.url = fields.required("url")?,
        EndpointType::Http => fields.set("url", &mut destination.url, Fields::required)?,
        EndpointType::Poll => {}
        EndpointType::Amqp => {
            let amqp = secrets.amqp.insert(amqp.unwrap_or_default());
            set_required(fields, BROKER, &mut amqp.url, "amqps://example.com")?;
            fields.set(EXCHANGE, &mut amqp.exchange, or_default)?;
            fields.set(ROUTING_KEY, &mut amqp.routing_key, Fields::optional)?;
        }
        EndpointType::Sqs => {
            let sqs = secrets.sqs.insert(sqs.unwrap_or_default());
            set_required(fields, QUEUE, &mut sqs.queue_url, "https://example.com/1/queue")?;
            set_required(fields, REGION, &mut sqs.region, "example")?;
            set_required(fields, KEY_ID, &mut sqs.access_key_id, "example")?;
            set_required(fields, SECRET_KEY, &mut sqs.secret_access_key, "example")?;
        }
    }
    Ok(())
}

/// A rehearsal gets past a field that is known to be at fault with `stand_in`.
fn set_required(fields: &Fields, name: &str, value: &mut String, stand_in: &str) -> Result<()> {
    fields.set(name, value, or_default)?;
    if fields.is_spared(name) && (value.is_empty() || value == MASK) {
        stand_in.clone_into(value);
    }
    if value.is_empty() { Err(Error::invalid(name, "is required")) } else { Ok(()) }
}

/// Controls that the stylesheet hides while another type is chosen, unless they are at fault.
pub fn only_for(types: &[EndpointType], controls: Markup) -> Markup {
    html! { div data-for=(types.iter().map(|kind| kind.as_str()).collect::<Vec<_>>().join(" ")) { (controls) } }
}

pub fn controls(form: &Form) -> Markup {
    let chosen = form.values.optional(TYPE).ok().flatten().unwrap_or(EndpointType::Http);
    html! {
        .heading {
            h2 { "Destination" }
            .radios role="radiogroup" aria-label="Type" {
                @for (kind, words) in TYPES {
                    label.tick { input type="radio" name=(TYPE) value=(kind) checked[kind == chosen]; (words) }
                }
            }
        }
        (form.group_problem(TYPE))
        (only_for(&[EndpointType::Http], form.text_like("url", "URL", "Events are posted here.", "https://example.com/webhooks")))
        (only_for(&[EndpointType::Poll], html! {
            p.muted { "Your program fetches its events, so it needs no public address. The endpoint's page has its token, and a program to start from." }
        }))
        (only_for(&[EndpointType::Amqp], html! {
            (form.secret(BROKER, "Broker URL", "Such as amqps://user:password@host/vhost. The password is never shown again; leave the stars to keep it."))
            .pairs {
                (form.text(EXCHANGE, "Exchange", "Left empty, the routing key is a queue's name."))
                (form.text(ROUTING_KEY, "Routing key", "Left empty, it is the event's name."))
            }
        }))
        (only_for(&[EndpointType::Sqs], html! {
            (form.text_like(QUEUE, "Queue URL", "A standard or a FIFO queue.", "https://sqs.eu-west-1.amazonaws.com/123456789012/webhooks"))
            .pairs {
                (form.text_like(REGION, "Region", "", "eu-west-1"))
                (form.text(KEY_ID, "Access key id", "Of a user who may sqs:SendMessage to it."))
            }
            (form.secret(SECRET_KEY, "Secret access key", "It is never shown again; leave the stars to keep it."))
        }))
    }
}
