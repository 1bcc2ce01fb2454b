//! Routes an event from a cache, and commits it together with whatever else is waiting.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use hookhaul_shared::context::Context;
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::slug_in_path;
use hookhaul_shared::model::AppId;
use hookhaul_shared::store::transitions::NewEvent;
use hookhaul_shared::store::{StoreError, format};
use tokio::time::timeout;

use crate::committer::{Committer, Setback};
use crate::metrics::{METRICS, Source};
use crate::offer::{Offer, Receipt};
use crate::quotas::{Pace, Quotas};
use crate::routing::Routing;
use crate::routings::Routings;
use crate::spans::Spans;
use crate::workers::{Slices, Workers};

/// How long a publisher over HTTP waits for the database, and for its app's own filters.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const LONGEST_MATCHING: Duration = Duration::from_secs(25);
const DATABASE_IS_SLOW: &str =
    "the database did not answer in time; send the event again with the same idempotency key";

pub struct Intake {
    context: Context,
    pub workers: Arc<Workers>,
    routings: Arc<Routings>,
    quotas: Quotas,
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
        let workers = Arc::<Workers>::default();
        let routings = Arc::new(Routings::new(context.database.clone(), workers.clone()));
        let quotas = Quotas::start(context.database.clone());
        Self { workers, routings, quotas, committer: Committer::start(context.clone()), context }
    }

    /// Commits all the offers or none.
    pub async fn accept(&self, to: Address<'_>, offers: &[Offer]) -> Result<Vec<Receipt>> {
        let spans = Spans::start(to, offers);
        let accepted = self.route_and_commit(to, offers, &spans).await;
        spans.end(&accepted);
        accepted
    }

    /// The cache is trusted only for a yes, which the commit checks. Anything else is decided again on what the
    /// database says now.
    async fn route_and_commit(&self, to: Address<'_>, offers: &[Offer], spans: &Spans) -> Result<Vec<Receipt>> {
        let slug = slug_in_path(to.slug, "app")?;
        if let Some((offer, option)) = offers.iter().find_map(|offer| Some((offer, offer.options.first_new_option()?)))
            && !format::is_finished(&self.database).await?
        {
            return Err(offer.blame(Error::needs_finish(option)));
        }
        let (mut committed, mut pace) = (Err(Setback::Stale), None);
        if let Some(routing) = self.routings.cached(slug) {
            match self.route(routing.clone(), to, offers, true).await {
                Ok(events) => committed = self.commit(&routing, to, events, spans, &mut pace).await?,
                Err(error) if error.is_ours() => return Err(error),
                Err(_) => {}
            }
        }
        if matches!(committed, Err(Setback::Stale | Setback::Store(StoreError::Unreachable(_)))) {
            // A task of its own, so that a large app is loaded even if each of its publishers gives up.
            let loading = tokio::spawn(self.routings.clone().fresh(slug.to_owned()));
            let routing = to.within(LONGEST_WAIT, DATABASE_IS_SLOW, loading).await?.map_err(Error::internal)??;
            let events = self.route(routing.clone(), to, offers, false).await?;
            committed = self.commit(&routing, to, events, spans, &mut pace).await?;
        }

        let receipts = committed.map_err(|setback| match setback {
            Setback::KeyReused(index) => offers[index].key_reused(),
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

    /// Whether any active endpoint subscribes to such an event, its filters aside.
    pub async fn has_audience(&self, slug: String, name: &str, channels: &[String]) -> Result<bool> {
        let routing = self.routings.clone().fresh(slug).await?;
        let places = routing.subscriptions.matching(name, None, &mut Slices::on_the_spot())?.into_keys();
        let mut subscribers = places.map(|place| &routing.endpoints[place]);
        Ok(routing.is_active && subscribers.any(|subscriber| subscriber.is_active && subscriber.listens_to(channels)))
    }

    /// Returns only if events can no longer be committed.
    pub async fn failed(&self) {
        self.committer.failed().await;
    }

    /// `pace` is set once the events have drawn on their quota, so that a second try does not.
    async fn commit(
        &self,
        routing: &Routing,
        to: Address<'_>,
        mut events: Vec<NewEvent>,
        spans: &Spans,
        pace: &mut Option<Pace>,
    ) -> Result<Result<Vec<Receipt>, Setback>> {
        let committing = async {
            if routing.has_quota && pace.is_none() && to.source != Source::Internal {
                *pace = Some(self.quotas.draw(routing.app, events.len(), to.source).await?);
            }
            pace.iter().for_each(|pace| pace.hold_back(&mut events));
            spans.adopt(&mut events);
            Ok(self.committer.commit(events).await)
        };
        to.within(LONGEST_WAIT, DATABASE_IS_SLOW, committing).await?
    }

    async fn route(
        &self,
        routing: Arc<Routing>,
        to: Address<'_>,
        offers: &[Offer],
        is_cached: bool,
    ) -> Result<Vec<NewEvent>> {
        if to.only_app.is_some_and(|app| app != routing.app) {
            return Err(Error::no_app(to.slug));
        }
        if !routing.is_active {
            return Err(Error::conflict("the app is inactive, and takes no events"));
        }
        let (app, version) = (routing.app, is_cached.then_some(routing.config_version));
        if let Ok(events) = routing.route(offers, version, &mut Slices::on_the_spot()) {
            return Ok(events);
        }
        let offers = offers.to_vec();
        let routed = self.workers.run(Some(app), move |slices| routing.route(&offers, version, slices));
        let too_slow =
            "the app's filters or schemas take too long for these events; send fewer at once, or simplify them";
        to.within(LONGEST_MATCHING, too_slow, routed).await?
    }
}

impl Address<'_> {
    /// Only a publisher over HTTP is kept waiting. A message in a queue can take as long as it needs.
    async fn within<T>(self, limit: Duration, otherwise: &str, work: impl Future<Output = T>) -> Result<T> {
        match self.source {
            Source::Http => timeout(limit, work).await.map_err(|_| Error::unavailable(otherwise)),
            Source::Amqp | Source::Internal => Ok(work.await),
        }
    }
}

impl Deref for Intake {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}
