//! An app as intake needs it, labelled with the version it was read at.

use std::collections::HashMap;
use std::sync::OnceLock;

use hookhaul_shared::error::{Code, Error, Result};
use hookhaul_shared::model::{AppId, EventDefinition};
use hookhaul_shared::store::transitions::{NewEvent, Route};
use serde_json::value::RawValue;

use crate::matching::{Schema, Subscriptions};
use crate::offer::Offer;
use crate::workers::Slices;

/// Of one request, so that no commit grows past what the database does in a moment.
const MOST_DELIVERIES: usize = 250_000;

pub struct Routing {
    pub app: AppId,
    pub config_version: i64,
    pub uid: Option<String>,
    pub is_active: bool,
    pub has_quota: bool,
    /// Subscriptions name an endpoint by its place here.
    pub endpoints: Vec<Subscriber>,
    pub subscriptions: Subscriptions,
    /// Only if the app validates payloads.
    pub catalog: Option<Catalog>,
}

pub struct Subscriber {
    pub route: Route,
    pub is_active: bool,
    /// With any, it gets only events that share one.
    pub channels: Box<[String]>,
}

impl Subscriber {
    pub fn listens_to(&self, channels: &[String]) -> bool {
        self.channels.is_empty() || self.channels.iter().any(|channel| channels.contains(channel))
    }
}

/// Events by name.
pub struct Catalog(HashMap<String, Option<LazySchema>>);

/// It is compiled when its event first comes.
type LazySchema = (Box<RawValue>, OnceLock<Result<Schema>>);

impl Routing {
    /// A rough size in memory.
    pub fn bytes(&self) -> usize {
        let endpoints =
            self.endpoints.iter().map(|it| 64 + it.channels.iter().map(|name| 32 + name.len()).sum::<usize>());
        512 + endpoints.sum::<usize>() + self.subscriptions.bytes + self.catalog.as_ref().map_or(0, Catalog::bytes)
    }

    /// `config_version` is for the commit to check, unless this was read after the offers came.
    pub fn route(&self, offers: &[Offer], config_version: Option<i64>, slices: &mut Slices) -> Result<Vec<NewEvent>> {
        let (mut events, mut deliveries) = (Vec::with_capacity(offers.len()), 0);
        for offer in offers {
            let event = self.route_one(offer, config_version, slices).map_err(|error| offer.blame(error))?;
            deliveries += event.routed.len();
            if deliveries > MOST_DELIVERIES {
                let problem = format!("would make more than {MOST_DELIVERIES} deliveries; send smaller batches");
                return Err(Error::new(Code::PayloadTooLarge, problem).of_field("events"));
            }
            events.push(event);
        }
        Ok(events)
    }

    fn route_one(&self, offer: &Offer, config_version: Option<i64>, slices: &mut Slices) -> Result<NewEvent> {
        if offer.extras.app_uid.is_some() && offer.extras.app_uid != self.uid {
            return Err(Error::not_found("app"));
        }
        slices.proceed_with(self.endpoints.len())?;
        self.catalog.iter().try_for_each(|catalog| catalog.validate(offer, slices))?;
        let (mut routed, mut filtered, mut missed) = (Vec::new(), Vec::new(), Vec::new());
        let json = offer.options.content_type.is_none().then_some(&offer.payload[..]);
        for (subscriber, passes) in self.subscriptions.matching(&offer.name, json, slices)? {
            let subscriber @ Subscriber { route, is_active, .. } = &self.endpoints[subscriber];
            if !subscriber.listens_to(&offer.options.channels)
                || offer.extras.only_endpoint.is_some_and(|only| only != route.endpoint)
            {
                continue;
            }
            match (passes, is_active) {
                (false, _) => filtered.push(*route),
                (true, false) => missed.push(*route),
                (true, true) => routed.push(*route),
            }
        }
        let Offer { id, name, payload, idempotency_key, options, dedupe, extras, .. } = offer.clone();
        let app = self.app;
        Ok(NewEvent {
            id,
            app,
            config_version,
            name,
            payload,
            idempotency_key,
            options,
            uid: extras.uid,
            expires_at: extras.expires_at,
            dedupe,
            routed,
            filtered,
            missed,
        })
    }
}

impl Catalog {
    pub fn new(events: Vec<EventDefinition>) -> Self {
        Self(events.into_iter().map(|event| (event.name, event.schema.map(|json| (json, OnceLock::new())))).collect())
    }

    /// A compiled schema is some times the size of its text.
    fn bytes(&self) -> usize {
        self.0.values().map(|schema| 256 + schema.as_ref().map_or(0, |(json, _)| 8 * json.get().len())).sum()
    }

    fn validate(&self, offer: &Offer, slices: &mut Slices) -> Result<()> {
        let Some(schema) = self.0.get(&offer.name) else {
            let problem = format!("`{}` is not in the app's catalog, and the app validates payloads", offer.name);
            return Err(Error::invalid("event_name", problem));
        };
        let Some((json, compiled)) = schema else { return Ok(()) };
        if offer.options.content_type.is_some() {
            return Err(Error::invalid("body", "cannot be checked against the event's schema; send a JSON `payload`"));
        }
        // What a schema takes cannot be told from any size.
        slices.proceed_with(usize::MAX)?;
        compiled.get_or_init(|| Schema::compile(json)).as_ref().map_err(Error::clone)?.check(&offer.payload)
    }
}
