//! Events over HTTP.

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use hookhaul_control::access::{Broadcast, Permit, Publish};
use hookhaul_control::broadcasts::{self, BroadcastTask};
use hookhaul_intake::{Address, METRICS, Offer, Receipt, Source};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::{Moment, parse_body, present};
use hookhaul_shared::model::{BroadcastId, EventOptions};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::task::block_in_place;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::reply::{Reply, Routes};
use crate::body::EVENTS;
use crate::extract::{Id, Slug, check_same_app, idempotency_key, traceparent};

/// Room in a trigger's body for all but its payload.
const AROUND_A_PAYLOAD: usize = 64 << 10;
const MOST_BATCH_BYTES: usize = 16 << 20;
const LARGEST_BATCH: usize = 1000;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(trigger_event)).routes(routes!(trigger_batch))
}

/// Apart from the triggers, since their idempotency keys are kept as any other call's are.
pub fn broadcast_routes() -> Routes {
    Routes::new().routes(routes!(broadcast)).routes(routes!(get_broadcast))
}

/// Declares a body that holds one event. `#[serde(flatten)]` would neither keep a payload's bytes nor refuse unknown fields.
macro_rules! event_body {
    ($name:ident { $($more:tt)* }) => {
        #[derive(Deserialize, ToSchema)]
        #[serde(deny_unknown_fields)]
        #[schema(example = json!({"event_name": "invoice.paid", "payload": {"invoice_id": "inv_123", "amount": 4200}}))]
        pub struct $name<'a> {
            event_name: String,
            /// Any JSON. Receivers get exactly these bytes.
            #[serde(borrow, default, deserialize_with = "present")]
            #[schema(value_type = Value, required = false)]
            payload: Option<&'a RawValue>,
            /// In place of `payload`: text, such as XML or a form, that is sent as it is. Filters never match it.
            body: Option<String>,
            /// Of `body`.
            content_type: Option<String>,
            /// Up to 10. An endpoint with channels of its own gets only events that share one.
            channels: Option<Vec<String>>,
            /// Up to 10, such as an order's id, to search by.
            tags: Option<Vec<String>>,
            /// An endpoint that orders by key gets the events of one key in order.
            ordering_key: Option<String>,
            /// Up to 30 days ahead.
            deliver_at: Option<Moment>,
            $($more)*
        }

        impl $name<'_> {
            /// `whole` is what this was read from, which a payload shares.
            fn take_content(&mut self, whole: &Bytes, traceparent: Option<String>) -> Result<(Bytes, EventOptions)> {
                let options = EventOptions {
                    channels: self.channels.take().unwrap_or_default(),
                    tags: self.tags.take().unwrap_or_default(),
                    ordering_key: self.ordering_key.take(),
                    deliver_at: self.deliver_at.map(|moment| moment.0),
                    content_type: self.content_type.take(),
                    traceparent,
                };
                Ok((content(whole, self.payload, self.body.take(), options.content_type.is_some())?, options))
            }
        }
    };
}

fn content(whole: &Bytes, payload: Option<&RawValue>, body: Option<String>, has_type: bool) -> Result<Bytes> {
    match (payload, body, has_type) {
        (Some(payload), None, false) => Ok(whole.slice_ref(payload.get().as_bytes())),
        (None, Some(body), true) => Ok(body.into()),
        (None, None, _) => Err(Error::invalid("payload", "is required")),
        (Some(_), Some(_), _) => Err(Error::invalid("body", "stands in place of `payload`; give one of them")),
        (Some(_), None, true) => Err(Error::invalid("content_type", "goes with `body`; a `payload` is always JSON")),
        (None, Some(_), false) => Err(Error::invalid("content_type", "is required with `body`")),
    }
}

event_body!(Trigger {
    /// Needless, and refused if it is not the one that the path names.
    app_slug: Option<Value>,
    /// Accepted and unused: filters see the payload only.
    #[serde(rename = "filter_context")]
    #[schema(value_type = Option<Value>)]
    _filter_context: Option<IgnoredAny>,
});

event_body!(BatchEvent {
    idempotency_key: Option<String>,
    /// The span that it belongs to, in place of the request's header.
    traceparent: Option<String>,
});

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Batch<'a> {
    #[serde(borrow)]
    #[schema(min_items = 1, max_items = 1000)]
    events: Vec<BatchEvent<'a>>,
    /// Needless, and refused if it is not the one that the path names.
    app_slug: Option<Value>,
}

#[derive(Serialize, ToSchema)]
pub struct Receipts {
    pub data: Vec<Receipt>,
}

/// Publish an event
///
/// Answers once the event and its deliveries are committed.
#[utoipa::path(
    post, path = "/webhooks/apps/{app_slug}/trigger", tag = "Events",
    request_body = Trigger, responses((status = OK, body = Receipt))
)]
async fn trigger_event(permit: Permit<Publish>, Slug(slug): Slug, request: Request) -> Reply<Receipt> {
    let (key, settings) = (idempotency_key(request.headers()), &permit.service.settings);
    let traceparent = traceparent(request.headers());
    let accepted = async {
        let body = EVENTS.read(&slug, request.into_body(), settings.max_payload_bytes + AROUND_A_PAYLOAD).await?;
        let mut event: Trigger = parse_body(&body.bytes)?;
        check_same_app(event.app_slug.as_ref().and_then(Value::as_str), &slug)?;
        let (content, options) = event.take_content(&body.bytes, traceparent)?;
        let offer = Offer::of_bytes(settings, event.event_name, content, key, options)?;
        accept(&permit, &slug, &[offer]).await?.pop().ok_or_else(|| Error::internal("an event has no receipt"))
    };
    counted(accepted.await)
}

/// Publish up to 1,000 events
///
/// All are committed, or none.
#[utoipa::path(
    post, path = "/webhooks/apps/{app_slug}/trigger/batch", tag = "Events",
    request_body = Batch, responses((status = OK, body = Receipts))
)]
async fn trigger_batch(permit: Permit<Publish>, Slug(slug): Slug, request: Request) -> Response {
    let (key, traceparent) = (idempotency_key(request.headers()), traceparent(request.headers()));
    let accepted = async {
        let body = EVENTS.read(&slug, request.into_body(), MOST_BATCH_BYTES).await?;
        let offers = aside_if(body.bytes.len() > 1 << 20, || {
            read_batch(&permit, &slug, &body.bytes, key.as_deref(), traceparent)
        })?;
        Ok(Receipts { data: accept(&permit, &slug, &offers).await? })
    };
    let reply = counted(accepted.await);
    let deliveries = reply.0.iter().flat_map(|receipts| &receipts.data).map(|receipt| receipt.delivered_count);
    aside_if(deliveries.sum::<usize>() > 10_000, || reply.into_response())
}

/// Publish an event to every active app
///
/// Starts a task, which goes on through restarts and gives each app the event once.
#[utoipa::path(
    post, path = "/webhooks/broadcast", tag = "Events",
    request_body = Trigger, responses((status = OK, body = BroadcastTask))
)]
async fn broadcast(permit: Permit<Broadcast>, request: Request) -> Reply<BroadcastTask> {
    let started = async {
        let body =
            EVENTS.read((), request.into_body(), permit.service.settings.max_payload_bytes + AROUND_A_PAYLOAD).await?;
        let mut event: Trigger = parse_body(&body.bytes)?;
        if event.app_slug.is_some() {
            return Err(Error::invalid("app_slug", "must be left out, since a broadcast goes to every app"));
        }
        let (content, options) = event.take_content(&body.bytes, None)?;
        broadcasts::create(&permit, &event.event_name, &content, &options).await
    };
    Reply(started.await)
}

/// Read a broadcast's progress
#[utoipa::path(get, path = "/webhooks/broadcast/{task_id}", tag = "Events", responses((status = OK, body = BroadcastTask)))]
async fn get_broadcast(permit: Permit<Broadcast>, Id(id): Id<BroadcastId>) -> Reply<BroadcastTask> {
    Reply(broadcasts::get(&permit, id).await)
}

fn read_batch(
    permit: &Permit<Publish>,
    slug: &str,
    body: &Bytes,
    key: Option<&str>,
    traceparent: Option<String>,
) -> Result<Vec<Offer>> {
    let Batch { events, app_slug } = parse_body(body)?;
    check_same_app(app_slug.as_ref().and_then(Value::as_str), slug)?;
    if !(1..=LARGEST_BATCH).contains(&events.len()) {
        return Err(Error::invalid(
            "events",
            format!("must hold from 1 to {LARGEST_BATCH} events, not {}", events.len()),
        ));
    }
    let offers = events.into_iter().enumerate().map(|(position, mut event)| {
        let traceparent = event.traceparent.take().or_else(|| traceparent.clone());
        let offer = event.take_content(body, traceparent).and_then(|(content, options)| {
            Offer::of_bytes(&permit.service.settings, event.event_name, content, event.idempotency_key, options)
        });
        offer.map_err(|error| error.of_field(format!("events[{position}]")))
    });
    let mut offers = offers.collect::<Result<Vec<_>>>()?;
    Offer::batch(&mut offers, key)?;
    Ok(offers)
}

async fn accept(permit: &Permit<Publish>, slug: &str, offers: &[Offer]) -> Result<Vec<Receipt>> {
    permit.service.intake.accept(Address { slug, only_app: permit.caller.app, source: Source::Http }, offers).await
}

/// Megabytes of JSON take long enough that the thread's other requests should move on without it.
fn aside_if<T>(is_large: bool, work: impl FnOnce() -> T) -> T {
    if is_large { block_in_place(work) } else { work() }
}

fn counted<T>(accepted: Result<T>) -> Reply<T> {
    Reply(accepted.inspect_err(|error| METRICS.count_refused(Source::Http, error)))
}
