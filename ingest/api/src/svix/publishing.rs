//! Messages on their way in. Their idempotency keys are kept with the events, in the same commit.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::Json;
use axum::extract::Request;
use bytes::Bytes;
use chrono::Utc;
use hookhaul_control::Content;
use hookhaul_control::access::{Own, Permit, Publish, View};
use hookhaul_control::svix::messages::{self, Message, Published};
use hookhaul_control::svix::{apps, import};
use hookhaul_intake::{Extras, METRICS, Offer, Source};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::{Moment, check_range, parse_body, parse_json, required};
use hookhaul_shared::model::{EventId, EventOptions, Time};
use hookhaul_shared::svix::records::Report;
use http::StatusCode;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::apps::create_if_absent;
use super::extract::{Path, Query};
use super::route::{Route, routes};
use super::wire::app::AppIn;
use super::wire::message::MessageOut;
use super::wire::{check_names, checked_channels, checked_uid};
use crate::body::{EVENTS, OTHERS};
use crate::extract::{Input, idempotency_key, traceparent};

/// Room in a message for all but its payload.
const AROUND_A_PAYLOAD: usize = 64 << 10;
const MOST_IMPORT_BYTES: usize = 32 << 20;

pub fn routes() -> Vec<Route> {
    routes! {
        "/app/{app}/msg" => post create_message;
        "/app/{app}/msg/precheck/active" => post find_audience;
        "/import" => post import_from_svix;
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MessageIn<'a> {
    event_type: String,
    #[serde(borrow, alias = "data")]
    payload: Option<&'a RawValue>,
    event_id: Option<String>,
    channels: Option<Vec<String>>,
    tags: Option<Vec<String>>,
    deliver_at: Option<Moment>,
    payload_retention_period: Option<u64>,
    payload_retention_hours: Option<u64>,
    transformations_params: Option<Verbatim>,
    application: Option<AppIn>,
}

/// Text that is sent in place of the payload.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Verbatim {
    raw_payload: Option<String>,
    headers: Option<BTreeMap<String, Value>>,
}

#[derive(Deserialize)]
struct Echo {
    with_content: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Precheck {
    event_type: String,
    channels: Option<Vec<String>>,
}

impl MessageIn<'_> {
    /// With its content type, unless it is plain JSON. `whole` is what this was read from, which a payload shares.
    fn take_content(&mut self, whole: &Bytes) -> Result<(Bytes, Option<String>)> {
        let payload = required("payload", self.payload)?.get();
        if !payload.starts_with('{') {
            return Err(Error::invalid("payload", "must be an object"));
        }
        let Some(Verbatim { raw_payload: Some(text), headers }) = self.transformations_params.take() else {
            return Ok((whole.slice_ref(payload.as_bytes()), None));
        };
        let given = headers.iter().flatten().find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        let content_type = given.and_then(|(_, value)| value.as_str()).unwrap_or("application/json");
        let is_json = content_type == "application/json" && serde_json::from_str::<IgnoredAny>(&text).is_ok();
        Ok((text.into(), (!is_json).then(|| content_type.to_owned())))
    }

    /// None if the event goes first anyway.
    fn expires_at(&self, retention: Duration) -> Result<Option<Time>> {
        let days = self
            .payload_retention_period
            .map(|days| check_range("payloadRetentionPeriod", days, 1..=90))
            .transpose()?;
        let hours = self
            .payload_retention_hours
            .map(|hours| check_range("payloadRetentionHours", hours, 1..=2160))
            .transpose()?;
        let kept_for = hours.or(days.map(|days| days * 24)).map(Duration::from_hours);
        Ok(kept_for.filter(|kept_for| *kept_for < retention).map(|kept_for| Utc::now() + kept_for))
    }
}

async fn create_message(
    permit: Permit<Publish>,
    path: Path,
    Query(echo): Query<Echo>,
    request: Request,
) -> Result<(StatusCode, Json<MessageOut>)> {
    let accepted = accept(&permit, path.get("app"), echo.with_content != Some(false), request).await;
    Ok((StatusCode::ACCEPTED, Json(accepted.inspect_err(|error| METRICS.count_refused(Source::Http, error))?)))
}

async fn accept(permit: &Permit<Publish>, app: &str, with_content: bool, request: Request) -> Result<MessageOut> {
    let (key, settings) = (idempotency_key(request.headers()), &permit.service.settings);
    let traceparent = traceparent(request.headers());
    let body = EVENTS.read(app, request.into_body(), settings.max_payload_bytes + AROUND_A_PAYLOAD).await?;
    let mut input: MessageIn = parse_body(&body.bytes)?;
    check_names("eventType", [&input.event_type], b"")?;
    let ((content, content_type), expires_at) =
        (input.take_content(&body.bytes)?, input.expires_at(settings.retention)?);
    let extras = Extras { uid: checked_uid("eventId", input.event_id, "msg_")?, expires_at, ..Extras::default() };
    let options = EventOptions {
        channels: checked_channels(input.channels)?,
        tags: input.tags.unwrap_or_default(),
        deliver_at: input.deliver_at.map(|at| at.0),
        content_type,
        traceparent,
        ..EventOptions::default()
    };
    let offer = Offer::of_bytes(settings, input.event_type.clone(), content.clone(), None, options.clone())?;
    let offer = offer.once_under(key)?;

    let published = match messages::publish(permit, app, offer.clone(), extras.clone()).await {
        Ok(published) => published,
        Err(failure) => {
            create_if_absent(permit, app, input.application, blaming_event_id(failure)).await?;
            messages::publish(permit, app, offer, extras.clone()).await.map_err(blaming_event_id)?
        }
    };
    let echoed = with_content.then(|| echoed(&content, &options)).transpose()?;
    match published {
        Published::New(id) => MessageOut::new(as_given(id, input.event_type, extras.uid, options), echoed),
        Published::Repeat(first) if with_content && permit.caller.may::<View>() => {
            let content = messages::content(&*apps::open(permit, app).await?, first.id).await?;
            MessageOut::new(first, Some(content))
        }
        Published::Repeat(first) => MessageOut::new(first, echoed),
    }
}

fn blaming_event_id(error: Error) -> Error {
    Error { field: error.field.map(|field| if field == "uid" { "eventId".to_owned() } else { field }), ..error }
}

fn echoed(content: &[u8], options: &EventOptions) -> Result<Content> {
    Ok(match options.content_type {
        None => Content { payload: Some(parse_json("payload", content)?), ..Content::default() },
        Some(_) => Content { body: Some(String::from_utf8_lossy(content).into_owned()), ..Content::default() },
    })
}

fn as_given(id: EventId, name: String, uid: Option<String>, options: EventOptions) -> Message {
    let [channels, tags] = [options.channels, options.tags].map(|list| Some(list).filter(|list| !list.is_empty()));
    Message { id, imported_id: None, uid, name, channels, tags, deliver_at: options.deliver_at }
}

async fn find_audience(permit: Permit<Publish>, path: Path, Input(input): Input<Precheck>) -> Result<Json<Value>> {
    let channels = input.channels.unwrap_or_default();
    Ok(Json(json!({ "active": messages::has_audience(&permit, path.get("app"), &input.event_type, &channels).await? })))
}

/// Not a route of Svix's: it is what `hookhaul import svix` calls.
async fn import_from_svix(permit: Permit<Own>, request: Request) -> Result<Json<Report>> {
    let body = OTHERS.read("import", request.into_body(), MOST_IMPORT_BYTES).await?;
    let given = parse_body(&body.bytes)?;
    drop(body);
    import::run(&permit, given).await.map(Json)
}
