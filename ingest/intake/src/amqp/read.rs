//! The event in an AMQP message.

use hookhaul_shared::broker::amqp::{Delivery, Property, Table};
use hookhaul_shared::broker::rejection;
use hookhaul_shared::error::{Code, Error, Result};
use hookhaul_shared::input::{Moment, parse_json};
use hookhaul_shared::model::{EventOptions, Time};
use hookhaul_shared::settings::Settings;
use hookhaul_shared::telemetry::traces;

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
    let (name, options) = (name.to_owned(), options(&properties.headers())?);
    let offer = match parse_json("body", body) {
        Ok(json) => Offer::new(settings, name, body, json, key, options)?,
        Err(not_json) => {
            let content_type = Some(type_of_body(message)?.ok_or(not_json)?.to_owned());
            Offer::of_bytes(settings, name, body.clone(), key, EventOptions { content_type, ..options })?
        }
    };
    Ok((Address { slug, only_app: rejection::app_of(properties), source: Source::Amqp }, offer))
}

/// None for a message that was meant to be JSON, or that has a type which some library gives to everything.
fn type_of_body(Delivery { properties, data: body, .. }: &Delivery) -> Result<Option<&str>> {
    const SAYS_NOTHING: [&str; 4] =
        ["application/json", "text/json", "application/octet-stream", "application/x-python-serialize"];
    const COMPRESSIONS: [&[u8]; 5] = [b"gzip", b"deflate", b"br", b"zstd", b"bzip2"];
    if properties.get(Property::ContentEncoding).is_some_and(|encoding| COMPRESSIONS.contains(&encoding)) {
        return Err(Error::invalid("content_encoding", "says that the body is compressed; publish it as it is"));
    }
    let given = properties.get(Property::ContentType).and_then(|given| str::from_utf8(given).ok());
    Ok(given.filter(|given| {
        let essence = given.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        let is_broken_json = essence == "text/plain" && matches!(body.trim_ascii_start(), [b'{' | b'[', ..] | []);
        essence.contains('/') && !essence.ends_with("+json") && !SAYS_NOTHING.contains(&&*essence) && !is_broken_json
    }))
}

fn options(headers: &Table) -> Result<EventOptions> {
    const ORDERING_KEY: &str = "x-hookhaul-ordering-key";
    let ordering_key = headers.get(ORDERING_KEY).map(|key| {
        let number = || key.long().map(|number| number.to_string());
        key.text()
            .map(str::to_owned)
            .or_else(number)
            .ok_or_else(|| Error::invalid(ORDERING_KEY, "must be text or a whole number"))
    });
    Ok(EventOptions {
        channels: list(headers, "x-hookhaul-channels")?,
        tags: list(headers, "x-hookhaul-tags")?,
        ordering_key: ordering_key.transpose()?,
        deliver_at: time(headers, "x-hookhaul-deliver-at")?,
        traceparent: headers.get(traces::HEADER).and_then(|value| value.text()).map(str::to_owned),
        ..EventOptions::default()
    })
}

fn list(headers: &Table, name: &str) -> Result<Vec<String>> {
    let Some(value) = headers.get(name) else { return Ok(Vec::new()) };
    let items: Option<Vec<&str>> = match value.text() {
        Some(text) => Some(text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect()),
        None => value.is_list().then(|| value.items().map(|item| item.text()).collect()).flatten(),
    };
    let items = items.ok_or_else(|| Error::invalid(name, "must be a list of texts, or text with commas"))?;
    Ok(items.into_iter().map(str::to_owned).collect())
}

fn time(headers: &Table, name: &str) -> Result<Option<Time>> {
    let Some(value) = headers.get(name) else { return Ok(None) };
    let time = match value.text() {
        Some(text) => text.parse::<Moment>().map(|moment| moment.0),
        None => value
            .long()
            .and_then(|seconds| Time::from_timestamp(seconds, 0))
            .ok_or("must be a date as text, a timestamp, or Unix seconds"),
    };
    time.map(Some).map_err(|problem| Error::invalid(name, problem))
}

fn text<'a>(field: &str, bytes: &'a [u8]) -> Result<&'a str> {
    str::from_utf8(bytes).map_err(|_| Error::invalid(field, "must be UTF-8 text"))
}
