//! An event on its way in, and the answer that its publisher gets.

use bytes::Bytes;
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::{check_event_name, check_idempotency_key};
use hookhaul_shared::model::{DeliveryId, EndpointNumber, EventId, EventOptions};
use hookhaul_shared::settings::Settings;
use hookhaul_shared::store::transitions::{Dedupe, NewEvent};
use hookhaul_shared::telemetry::traces;
use serde::Serialize;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use crate::extras::Extras;

/// An event that has passed the checks that need no app. Its id is made here, once, so offering it
/// again after a commit whose answer was lost stores nothing twice.
#[derive(Clone)]
pub struct Offer {
    pub(crate) id: EventId,
    pub(crate) name: String,
    pub(crate) payload: Bytes,
    pub(crate) idempotency_key: Option<String>,
    pub(crate) options: EventOptions,
    pub(crate) dedupe: Option<Dedupe>,
    pub(crate) extras: Extras,
    /// Its place in a batch.
    pub(crate) position: Option<usize>,
}

impl Offer {
    /// `payload` is a part of `body`, which it shares and does not copy.
    pub fn new(
        settings: &Settings,
        name: String,
        body: &Bytes,
        payload: &RawValue,
        idempotency_key: Option<String>,
        options: EventOptions,
    ) -> Result<Self> {
        Self::of_bytes(settings, name, body.slice_ref(payload.get().as_bytes()), idempotency_key, options)
    }

    /// `payload` is known to be JSON, unless the options give it a content type.
    pub fn of_bytes(
        settings: &Settings,
        name: String,
        payload: Bytes,
        idempotency_key: Option<String>,
        options: EventOptions,
    ) -> Result<Self> {
        check_event_name("event_name", &name)?;
        options.check(&payload, settings.max_payload_bytes)?;
        check_idempotency_key(idempotency_key.as_deref())?;
        let options = EventOptions { traceparent: options.traceparent.as_deref().and_then(traces::checked), ..options };
        let mut offer = Self {
            id: EventId::mint(),
            name,
            payload,
            idempotency_key,
            options,
            dedupe: None,
            extras: Extras::default(),
            position: None,
        };
        offer.dedupe = offer.idempotency_key.clone().map(|key| Dedupe { key, fingerprint: fingerprint([&offer]) });
        Ok(offer)
    }

    /// Numbers the offers of a batch. Under a key for the whole of it, each that has none of its own gets one made
    /// of that key and its place.
    pub fn batch(offers: &mut [Self], key: Option<&str>) -> Result<()> {
        check_idempotency_key(key)?;
        let whole = key.map(|key| (key, fingerprint(&*offers)));
        for (position, offer) in offers.iter_mut().enumerate() {
            offer.position = Some(position);
            if let (None, Some((key, fingerprint))) = (&offer.dedupe, whole) {
                offer.dedupe = Some(Dedupe { key: format!("{key}\n{position}"), fingerprint });
            }
        }
        Ok(())
    }

    pub(crate) fn blame(&self, error: Error) -> Error {
        self.position.into_iter().fold(error, |error, position| error.of_field(format!("events[{position}]")))
    }

    pub(crate) fn key_reused(&self) -> Error {
        if let Some(taken) = self.extras.uid_taken() {
            return taken;
        }
        if self.idempotency_key.is_none() {
            return Error::conflict("was already used for another batch").of_field("idempotency_key");
        }
        let problem = "was already used for an event with another name or payload";
        self.blame(Error::conflict(problem).of_field("idempotency_key"))
    }
}

fn fingerprint<'a>(offers: impl IntoIterator<Item = &'a Offer>) -> [u8; 32] {
    let mut digest = Sha256::new();
    for (position, offer) in offers.into_iter().enumerate() {
        let between: &[u8] = if position == 0 { b"" } else { b"\0" };
        [between, offer.name.as_bytes(), b"\0", &offer.payload].iter().for_each(|part| digest.update(part));
        if offer.options != (EventOptions { traceparent: offer.options.traceparent.clone(), ..Default::default() }) {
            digest.update(serde_json::to_vec(&offer.options).unwrap_or_default());
        }
    }
    digest.finalize().into()
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Receipt {
    pub event_id: EventId,
    pub delivery_ids: Vec<DeliveryId>,
    /// Deliveries made, which are yet to be sent.
    pub delivered_count: usize,
    /// Endpoints that subscribe to the event, but whose filters it did not pass.
    pub filtered_count: usize,
    /// Whether this is the answer to an earlier trigger with the same idempotency key.
    pub duplicate: bool,
}

impl Receipt {
    pub(crate) fn first(event: &NewEvent) -> Self {
        let routed = event.routed.iter().map(|route| route.number);
        Self { duplicate: false, ..Self::repeated(event.id, routed, event.filtered.len()) }
    }

    pub(crate) fn repeated(
        event_id: EventId,
        routed: impl Iterator<Item = EndpointNumber>,
        filtered_count: usize,
    ) -> Self {
        let delivery_ids: Vec<DeliveryId> = routed.map(|endpoint| event_id.delivery_to(endpoint)).collect();
        Self { event_id, delivered_count: delivery_ids.len(), delivery_ids, filtered_count, duplicate: true }
    }
}
