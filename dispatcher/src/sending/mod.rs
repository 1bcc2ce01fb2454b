//! Makes one request to one endpoint, and knows nothing of leases or retries.
//!
//! ```text
//! webhook ─▶ transform or render ─▶ authenticate ─▶ sign ─▶ sink ─▶ attempt
//!            the body               credentials     proof   the wire
//! ```
//!
//! [`Stages::new`] hands each of an endpoint's options to the stage that it concerns.

mod authenticate;
mod courier;
mod oauth2;
mod render;
mod sent;
mod sign;
mod stages;
mod webhook;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use chrono::Utc;
use futures_util::future::join_all;
use hookhaul_shared::model::SentRequest;
use hookhaul_shared::model::endpoint::is_same_server;
use hookhaul_shared::scripts::{Event, Fault, Reshaped, Scripts};
use hookhaul_shared::settings::Settings;
use hookhaul_shared::store::transitions::Content;
use hookhaul_shared::telemetry::traces;
use sha2::{Digest, Sha256};

use self::courier::{Courier, Route};
use self::render::{Draft, as_string};
pub use self::sent::Sent;
use self::stages::Transform;
pub use self::stages::{ParsedKeys, Recipient, Stages};
pub use self::webhook::{Purpose, Webhook};
use crate::sinks::{Name, Options, http};

/// Of a batch's answer, by each of its attempts.
const SHARED_ANSWER_KEPT: usize = 1024;

pub struct Sender {
    settings: Arc<Settings>,
    scripts: Scripts,
    courier: Courier,
}

pub struct Parcel<'a> {
    pub webhook: &'a Webhook,
    pub purpose: Purpose,
    /// For the receiver. A batch carries none, since it belongs to many traces.
    pub traceparent: Option<String>,
}

impl<'a> Parcel<'a> {
    pub fn new(webhook: &'a Webhook, purpose: Purpose) -> Self {
        Self { webhook, purpose, traceparent: None }
    }

    fn traced<'d>(&self, mut draft: Draft<'d>) -> Draft<'d> {
        if let Some(value) = self.traceparent.as_ref().and_then(|text| text.try_into().ok()) {
            draft.headers.set(Name::ours(traces::HEADER), value);
        }
        draft
    }
}

impl Sender {
    pub fn new(settings: Arc<Settings>, slots: usize) -> anyhow::Result<Self> {
        Ok(Self { courier: Courier::new(&settings, slots)?, scripts: Scripts::default(), settings })
    }

    /// Only an endpoint with batches takes more than one. Each gets its attempt, or None if its script cancelled it.
    pub async fn send(&self, stages: &Stages, parcels: &[Parcel<'_>], timeout: Duration) -> Vec<Option<Sent>> {
        let route = Route::of(stages, timeout);
        // The rarer ways are boxed, so that the many plain attempts stay small.
        match (parcels, &stages.transform) {
            ([parcel], None) if !stages.is_batched => {
                let draft = parcel.traced(stages.render.draft(parcel.webhook));
                vec![Some(self.courier.carry(&route, draft, parcel.webhook, parcel.purpose).await)]
            }
            ([parcel], Some(transform)) if !stages.is_batched => {
                vec![
                    Box::pin(self.send_transformed(route, transform, parcel))
                        .await
                        .unwrap_or_else(|fault| Some(fault.into())),
                ]
            }
            _ => Box::pin(self.send_batch(route, parcels)).await,
        }
    }

    /// Never returns.
    pub async fn close_idle_connections(self: Arc<Self>) {
        self.courier.close_idle_connections().await;
    }

    async fn reshape(&self, transform: &Transform, webhook: &Webhook) -> Result<Option<Reshaped>, Fault> {
        let (payload, content_type) = (webhook.raw.bytes.clone(), webhook.content_type.as_deref());
        transform
            .script
            .apply(&self.scripts, Event { name: &webhook.name, payload, content_type }, &self.settings)
            .await
    }

    async fn send_transformed(
        &self,
        usual: Route<'_>,
        transform: &Transform,
        parcel: &Parcel<'_>,
    ) -> Result<Option<Sent>, Fault> {
        let Some(reshaped) = self.reshape(transform, parcel.webhook).await? else { return Ok(None) };
        let unfit = |error: anyhow::Error| Fault::Script(format!("{error:#}"));
        let elsewhere;
        let route = match &reshaped.url {
            None => usual,
            Some(url) => {
                let (mut options, is_trusted): (Options, _) =
                    (transform.options.clone(), is_same_server(usual.url, url));
                options.identity.take_if(|_| !is_trusted);
                elsewhere = http::Destination::new(url, options, &self.settings).map_err(unfit)?;
                Route { url, sink: &elsewhere, authenticate: usual.authenticate.filter(|_| is_trusted), ..usual }
            }
        };
        let draft = parcel.traced(route.stages.render.reshaped(&reshaped).map_err(unfit)?);
        let mut sent = self.courier.carry(&route, draft, parcel.webhook, parcel.purpose).await;
        sent.attempt.url = Some(transform.script.mask(route.url));
        sent.attempt.request = Some(Box::new(transform.script.record(&reshaped)));
        Ok(Some(sent))
    }

    /// An event that its script fails on or cancels is left out, and the others go without it.
    async fn send_batch(&self, route: Route<'_>, parcels: &[Parcel<'_>]) -> Vec<Option<Sent>> {
        let items = join_all(parcels.iter().map(|parcel| self.item(route.stages, parcel.webhook))).await;
        let included = std::iter::zip(parcels, &items)
            .filter_map(|(parcel, item)| Some((parcel, item.as_ref().ok()?.as_ref()?.0.clone())));
        let (included, bodies): (Vec<&Parcel>, Vec<Bytes>) = included.unzip();
        let mut sent = None;
        if let Some(first) = included.first() {
            let purpose = if let Purpose::Test = first.purpose { Purpose::Test } else { Purpose::Batch };
            let answer =
                self.courier.carry(&route, route.stages.render.batch(&bodies), &standing_for(&included), purpose).await;
            let attempt = &mut sent.insert(answer).attempt;
            for text in [&mut attempt.response_headers, &mut attempt.response_body].into_iter().flatten() {
                text.truncate(text.floor_char_boundary(SHARED_ANSWER_KEPT));
            }
        }
        let share = |(_, request): (Bytes, _)| {
            let mut own: Sent = sent.clone()?;
            own.attempt.request = request;
            Some(own)
        };
        items
            .into_iter()
            .map(|item| item.map_or_else(|fault| Some(fault.into()), |item| item.and_then(share)))
            .collect()
    }

    async fn item(
        &self,
        stages: &Stages,
        webhook: &Webhook,
    ) -> Result<Option<(Bytes, Option<Box<SentRequest>>)>, Fault> {
        let Some(transform) = &stages.transform else { return Ok(Some((stages.render.item(webhook), None))) };
        Ok(self.reshape(transform, webhook).await?.map(|reshaped| {
            let body = if reshaped.is_json { reshaped.body.clone() } else { as_string(&reshaped.body) };
            (body, Some(Box::new(transform.script.record(&reshaped))))
        }))
    }
}

/// What a batch is signed as. The same events get the same id, in whatever order.
fn standing_for(parcels: &[&Parcel]) -> Webhook {
    let mut ids: Vec<&str> = parcels.iter().map(|parcel| parcel.webhook.id.as_str()).collect();
    ids.sort_unstable();
    let id = format!("batch_{}", hex::encode(&Sha256::digest(ids.concat())[..16]));
    Webhook::new(id, "batch", Utc::now(), b"", Content::default())
}
