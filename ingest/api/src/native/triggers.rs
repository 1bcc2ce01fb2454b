//! Events over HTTP.

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use hookhaul_control::access::{Permit, Publish};
use hookhaul_intake::{Address, METRICS, Offer, Receipt, Source};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::parse_body;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::task::block_in_place;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::reply::{Reply, Routes};
use crate::body::EVENTS;
use crate::extract::{Slug, check_same_app, idempotency_key};

/// Room in a trigger's body for all but its payload.
const AROUND_A_PAYLOAD: usize = 64 << 10;
const MOST_BATCH_BYTES: usize = 16 << 20;
const LARGEST_BATCH: usize = 1000;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(trigger_event)).routes(routes!(trigger_batch))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Trigger<'a> {
    #[schema(example = "invoice.paid")]
    event_name: String,
    /// Any JSON. Receivers get exactly these bytes.
    #[serde(borrow)]
    #[schema(value_type = Value, example = json!({"invoice_id": "inv_123", "amount": 4200}))]
    payload: &'a RawValue,
    /// Needless, and refused if it is not the one that the path names.
    app_slug: Option<Value>,
    /// Accepted and unused: filters see the payload only.
    #[serde(rename = "filter_context")]
    #[schema(value_type = Option<Value>)]
    _filter_context: Option<IgnoredAny>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Batch<'a> {
    #[serde(borrow)]
    #[schema(min_items = 1, max_items = 1000)]
    events: Vec<BatchEvent<'a>>,
    /// Needless, and refused if it is not the one that the path names.
    app_slug: Option<Value>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BatchEvent<'a> {
    #[schema(example = "invoice.paid")]
    event_name: String,
    #[serde(borrow)]
    #[schema(value_type = Value, example = json!({"invoice_id": "inv_123"}))]
    payload: &'a RawValue,
    idempotency_key: Option<String>,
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
    let accepted = async {
        let body = EVENTS.read(&slug, request.into_body(), settings.max_payload_bytes + AROUND_A_PAYLOAD).await?;
        let Trigger { event_name, payload, app_slug, .. } = parse_body(&body.bytes)?;
        check_same_app(app_slug.as_ref().and_then(Value::as_str), &slug)?;
        let offer = Offer::new(settings, event_name, &body.bytes, payload, key)?;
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
    let key = idempotency_key(request.headers());
    let accepted = async {
        let body = EVENTS.read(&slug, request.into_body(), MOST_BATCH_BYTES).await?;
        let offers = aside_if(body.bytes.len() > 1 << 20, || read_batch(&permit, &slug, &body.bytes, key.as_deref()))?;
        Ok(Receipts { data: accept(&permit, &slug, &offers).await? })
    };
    let reply = counted(accepted.await);
    let deliveries = reply.0.iter().flat_map(|receipts| &receipts.data).map(|receipt| receipt.delivered_count);
    aside_if(deliveries.sum::<usize>() > 10_000, || reply.into_response())
}

fn read_batch(permit: &Permit<Publish>, slug: &str, body: &bytes::Bytes, key: Option<&str>) -> Result<Vec<Offer>> {
    let Batch { events, app_slug } = parse_body(body)?;
    check_same_app(app_slug.as_ref().and_then(Value::as_str), slug)?;
    if !(1..=LARGEST_BATCH).contains(&events.len()) {
        return Err(Error::invalid(
            "events",
            format!("must hold from 1 to {LARGEST_BATCH} events, not {}", events.len()),
        ));
    }
    let offers = events.into_iter().enumerate().map(|(position, event)| {
        Offer::new(&permit.service.settings, event.event_name, body, event.payload, event.idempotency_key)
            .map_err(|error| error.of_field(format!("events[{position}]")))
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
