//! The one way in for an event, whether it came over HTTP, over AMQP or from the outbox: route it from
//! a cache, and commit it together with whatever else is waiting.

pub mod amqp;
mod commit;
mod committer;
pub mod outbox;
mod routing;

use bytes::Bytes;
use hookhaul_shared::context::Context;
use hookhaul_shared::model::{AppId, DeliveryId, EndpointNumber, EventId};
use hookhaul_shared::settings::Settings;
use hookhaul_shared::store::StoreError;
use hookhaul_shared::store::transitions::NewEvent;
use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use self::committer::{Committer, Setback};
use self::routing::{Routing, Routings};
use crate::error::{Code, Error, Result};
use crate::input::{check_event_name, check_idempotency_key, check_payload, slug_in_path};
use crate::metrics::{METRICS, Source};

/// Of one request, so that no commit grows past what the database does in a moment.
const MOST_DELIVERIES: usize = 250_000;

/// An event that has passed the checks that need no app. Its id is made here, once, so offering it
/// again after a commit whose answer was lost stores nothing twice.
pub struct Offer {
    id: EventId,
    name: String,
    payload: Bytes,
    idempotency_key: Option<String>,
    /// Its place in a batch.
    pub position: Option<usize>,
}

impl Offer {
    /// `payload` is a part of `body`, which it shares and does not copy.
    pub fn new(
        settings: &Settings,
        name: String,
        body: &Bytes,
        payload: &RawValue,
        idempotency_key: Option<String>,
    ) -> Result<Self> {
        check_event_name("event_name", &name)?;
        check_payload(payload, settings)?;
        check_idempotency_key(idempotency_key.as_deref())?;
        Ok(Self {
            id: EventId::mint(),
            name,
            payload: body.slice_ref(payload.get().as_bytes()),
            idempotency_key,
            position: None,
        })
    }

    fn blame(&self, error: Error) -> Error {
        self.position.into_iter().fold(error, |error, position| error.of_field(format!("events[{position}]")))
    }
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
    fn new(
        event_id: EventId,
        routed: impl Iterator<Item = EndpointNumber>,
        filtered_count: usize,
        duplicate: bool,
    ) -> Self {
        let delivery_ids: Vec<DeliveryId> = routed.map(|endpoint| event_id.delivery_to(endpoint)).collect();
        Self { event_id, delivered_count: delivery_ids.len(), delivery_ids, filtered_count, duplicate }
    }
}

pub struct Intake {
    routings: Routings,
    committer: Committer,
}

/// Where a request's events are to go.
#[derive(Clone, Copy)]
pub struct Address<'a> {
    pub slug: &'a str,
    /// The only app that the publisher's key can see.
    pub only_app: Option<AppId>,
    pub source: Source,
}

impl Intake {
    pub fn new(context: Context) -> Self {
        Self { routings: Routings::new(context.database.clone()), committer: Committer::start(context) }
    }

    /// Commits all the offers or none. The cache is trusted only for a yes, which the commit checks.
    /// Anything else is decided again on what the database says now.
    pub async fn accept(&self, to: Address<'_>, offers: &[Offer]) -> Result<Vec<Receipt>> {
        let slug = slug_in_path(to.slug, "app")?;
        let cached = self.routings.cached(slug);
        let routed = cached.and_then(|routing| route(&routing, to, offers, Some(routing.config_version)).ok());
        let mut committed = match routed {
            Some(events) => self.committer.commit(events).await,
            None => Err(Setback::Stale),
        };
        if matches!(committed, Err(Setback::Stale | Setback::Store(StoreError::Unreachable(_)))) {
            let routing = self.routings.fresh(slug).await?.ok_or_else(|| Error::no_app(slug))?;
            committed = self.committer.commit(route(&routing, to, offers, None)?).await;
        }

        let receipts = committed.map_err(|setback| match setback {
            Setback::KeyReused(index) => {
                let problem = "was already used for an event with another name or payload";
                offers[index].blame(Error::conflict(problem).of_field("idempotency_key"))
            }
            Setback::Store(error) => error.into(),
            Setback::Stale | Setback::Overloaded => {
                Error::unavailable("too many events are waiting to be committed; try again")
            }
        })?;
        for receipt in &receipts {
            METRICS.count_accepted(to.source, receipt.duplicate);
            tracing::debug!(event_id = %receipt.event_id, app = slug, duplicate = receipt.duplicate, "event accepted");
        }
        Ok(receipts)
    }
}

fn route(routing: &Routing, to: Address, offers: &[Offer], config_version: Option<i64>) -> Result<Vec<NewEvent>> {
    if to.only_app.is_some_and(|app| app != routing.app) {
        return Err(Error::no_app(to.slug));
    }
    if !routing.is_active {
        return Err(Error::conflict("the app is inactive, and takes no events"));
    }
    let (mut events, mut deliveries) = (Vec::with_capacity(offers.len()), 0);
    for offer in offers {
        let event = routing.route(offer, config_version).map_err(|error| offer.blame(error))?;
        deliveries += event.routed.len();
        if deliveries > MOST_DELIVERIES {
            let problem = format!("would make more than {MOST_DELIVERIES} deliveries; send smaller batches");
            return Err(Error::new(Code::PayloadTooLarge, problem).of_field("events"));
        }
        events.push(event);
    }
    Ok(events)
}
