//! Events over HTTP.

use std::time::Duration;

use bytes::Bytes;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::time::timeout;
use utoipa::ToSchema;

use crate::access::{Permit, Publish};
use crate::error::{Error, Result};
use crate::input::parse_body;
use crate::intake::{Address, Offer, Receipt};
use crate::metrics::Source;

const LARGEST_BATCH: usize = 1000;
const LONGEST_WAIT: Duration = Duration::from_secs(10);

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Trigger<'a> {
    #[schema(example = "invoice.paid")]
    event_name: String,
    /// Any JSON. Receivers get exactly these bytes.
    #[serde(borrow)]
    #[schema(value_type = Value, example = json!({"invoice_id": "inv_123", "amount": 4200}))]
    payload: &'a RawValue,
    /// Accepted and unused: the path names the app.
    #[serde(rename = "app_slug")]
    #[schema(value_type = Option<Value>)]
    _app_slug: Option<IgnoredAny>,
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
    /// Accepted and unused: the path names the app.
    #[serde(rename = "app_slug")]
    #[schema(value_type = Option<Value>)]
    _app_slug: Option<IgnoredAny>,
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

pub async fn one(
    permit: &Permit<Publish>,
    slug: &str,
    body: &Bytes,
    idempotency_key: Option<String>,
) -> Result<Receipt> {
    let Trigger { event_name, payload, .. } = parse_body(body)?;
    let offer = Offer::new(&permit.service.settings, event_name, body, payload, idempotency_key)?;
    accept(permit, slug, &[offer]).await?.pop().ok_or_else(|| Error::internal("an event has no receipt"))
}

pub async fn batch(permit: &Permit<Publish>, slug: &str, body: &Bytes) -> Result<Receipts> {
    let Batch { events, .. } = parse_body(body)?;
    if !(1..=LARGEST_BATCH).contains(&events.len()) {
        return Err(Error::invalid(
            "events",
            format!("must hold from 1 to {LARGEST_BATCH} events, not {}", events.len()),
        ));
    }
    let mut offers = Vec::with_capacity(events.len());
    for (position, BatchEvent { event_name, payload, idempotency_key }) in events.into_iter().enumerate() {
        let offer = Offer::new(&permit.service.settings, event_name, body, payload, idempotency_key);
        let mut offer = offer.map_err(|error| error.of_field(format!("events[{position}]")))?;
        offer.position = Some(position);
        offers.push(offer);
    }
    Ok(Receipts { data: accept(permit, slug, &offers).await? })
}

async fn accept(permit: &Permit<Publish>, slug: &str, offers: &[Offer]) -> Result<Vec<Receipt>> {
    let accepting =
        permit.service.intake.accept(Address { slug, only_app: permit.caller.app, source: Source::Http }, offers);
    let too_slow = |_| {
        Error::unavailable("the database did not answer in time; send the event again with the same idempotency key")
    };
    timeout(LONGEST_WAIT, accepting).await.map_err(too_slow)?
}
