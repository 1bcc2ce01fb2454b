//! The event in an AMQP message.

use hookhaul_shared::broker::amqp::{Delivery, Property};
use hookhaul_shared::broker::rejection;
use hookhaul_shared::error::{Code, Error, Result};
use hookhaul_shared::input::parse_json;
use hookhaul_shared::settings::Settings;

use crate::intake::Address;
use crate::metrics::Source;
use crate::offer::Offer;

const JAVA_STREAM_MAGIC: &[u8] = b"\xac\xed\x00\x05";

pub fn read<'a>(settings: &Settings, message: &'a Delivery) -> Result<(Address<'a>, Offer)> {
    let Delivery { routing_key, properties, data: body, .. } = message;
    if !message.is_whole {
        return Err(Error::new(Code::PayloadTooLarge, "is too large to read").of_field("message"));
    }
    let (slug, name) = text("routing key", routing_key)?
        .split_once('.')
        .ok_or_else(|| Error::invalid("routing key", "must be `<app_slug>.<event_name>`"))?;
    if body.starts_with(JAVA_STREAM_MAGIC) {
        let problem = "is a Java-serialised object; publish JSON, in Spring with a Jackson JSON message converter";
        return Err(Error::invalid("body", problem));
    }
    if properties.headers().get("task").is_some() {
        let problem =
            "is a Celery task (header `task`); publish the payload itself as JSON, with kombu's Producer or pika";
        return Err(Error::invalid("body", problem));
    }
    let id = properties.get(Property::MessageId).filter(|id| !id.is_empty());
    let key = id.map(|id| text("message_id", id).map(str::to_owned)).transpose()?;
    let offer = Offer::new(settings, name.to_owned(), body, parse_json("body", body)?, key)?;
    Ok((Address { slug, only_app: rejection::app_of(properties), source: Source::Amqp }, offer))
}

fn text<'a>(field: &str, bytes: &'a [u8]) -> Result<&'a str> {
    str::from_utf8(bytes).map_err(|_| Error::invalid(field, "must be UTF-8 text"))
}
