//! The routings of the apps that are publishing, in a cache that is bounded in bytes.

use std::sync::Arc;
use std::time::Duration;

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::{AppId, EndpointId, EndpointNumber, EventDefinition, Subscription};
use hookhaul_shared::store::transitions::Route;
use hookhaul_shared::store::{Database, Json, Statement, column};
use hookhaul_shared::turns::Turns;
use hookhaul_shared::{row, sql};
use moka::sync::Cache;
use tokio::sync::Semaphore;

use crate::matching::Subscriptions;
use crate::routing::{Catalog, Routing, Subscriber};
use crate::workers::Workers;

const CACHE_BYTES: usize = 64 << 20;
const FORGET_AFTER: Duration = Duration::from_mins(10);
/// Of subscriptions that are read and compiled in one go.
const PAGE_BYTES: i32 = 1 << 20;

row! {
    struct Version {
        id: AppId,
        config_version: i64,
    }
}

row! {
    struct StoredApp {
        config_version: i64,
        is_active: bool,
        has_quota: bool,
        catalog: Option<Json<Vec<EventDefinition>>>,
        uid: Option<String>,
    }
}

row! {
    struct StoredEndpoint {
        id: EndpointId,
        number: EndpointNumber,
        is_active: bool,
        subscription_bytes: i32,
        channels: Option<Json<Option<Box<[String]>>>>,
    }
}

const APP: Statement<StoredApp> = sql!(StoredApp => "
    SELECT config_version, is_active, CASE WHEN (SELECT spec -> 'validate_payloads' FROM app_specs WHERE app_id = $1) = 'true'
        THEN coalesce((SELECT events FROM catalogs WHERE slug = catalog_slug), '[]') END AS catalog,
        (SELECT spec ? 'quota' FROM app_specs WHERE app_id = $1) AS has_quota,
        (SELECT shown_uid(slug, spec) FROM app_specs WHERE app_id = $1) AS uid
    FROM apps WHERE id = $1 AND deleted_at IS NULL");

const ENDPOINTS: Statement<StoredEndpoint> = sql!(StoredEndpoint => "
    SELECT id, number, is_active, subscription_bytes, channels FROM endpoints CROSS JOIN LATERAL (
        SELECT subscription_bytes, spec -> 'channels' AS channels FROM endpoint_specs WHERE endpoint_id = id LIMIT 1) AS spec
    WHERE app_id = $1 AND deleted_at IS NULL ORDER BY number");

const SUBSCRIPTIONS: Statement<String> = sql!(String => "
    SELECT coalesce((SELECT subscriptions::text FROM endpoints WHERE id = wanted), '[]')
    FROM unnest($1::uuid[]) WITH ORDINALITY AS page (wanted, place) ORDER BY place");

pub struct Routings {
    database: Database,
    workers: Arc<Workers>,
    cache: Cache<String, Arc<Routing>>,
    /// After an edit every publisher finds the cache stale at once, and one of them reloads.
    reloading: Turns<AppId>,
    /// What is being loaded is not yet counted by the cache, so large apps load one at a time.
    loading_large: Semaphore,
}

impl Routings {
    pub fn new(database: Database, workers: Arc<Workers>) -> Self {
        // An app from before there was a limit may be larger than the cache, and is kept all the same.
        let cache = Cache::builder()
            .max_capacity(CACHE_BYTES as u64)
            .weigher(|_, routing: &Arc<Routing>| routing.bytes().min(CACHE_BYTES / 4 * 3) as u32)
            .eviction_policy(moka::policy::EvictionPolicy::lru())
            .time_to_idle(FORGET_AFTER)
            .build();
        Self { database, workers, cache, reloading: Turns::new(64, 1), loading_large: Semaphore::new(1) }
    }

    pub fn cached(&self, slug: &str) -> Option<Arc<Routing>> {
        self.cache.get(slug)
    }

    /// Reflects every edit that was answered before this was called.
    pub async fn fresh(self: Arc<Self>, slug: String) -> Result<Arc<Routing>> {
        let version = sql!(Version => "SELECT id, config_version FROM apps WHERE slug = $1 AND deleted_at IS NULL");
        let Some(Version { id, config_version }) = self.database.query_opt(version, &[&slug]).await? else {
            self.cache.invalidate(&slug);
            return Err(Error::no_app(&slug));
        };
        let _turn = self.reloading.take(id).await;
        let is_fresh = |routing: &Arc<Routing>| routing.app == id && routing.config_version >= config_version;
        if let Some(routing) = self.cached(&slug).filter(is_fresh) {
            return Ok(routing);
        }
        self.cache.invalidate(&slug);
        self.cache.run_pending_tasks();
        let routing = Arc::new(self.load(id).await?.ok_or_else(|| Error::no_app(&slug))?);
        self.cache.insert(slug, routing.clone());
        self.cache.run_pending_tasks();
        Ok(routing)
    }

    /// The version is read first, so it is never newer than what it labels.
    async fn load(&self, app: AppId) -> Result<Option<Routing>> {
        let Some(stored) = self.database.query_opt(APP, &[&app]).await? else { return Ok(None) };
        let endpoints = self.database.query(ENDPOINTS, &[&app]).await?;
        let pages = pages(&endpoints);
        let _large = if pages.len() > 1 { self.loading_large.acquire().await.ok() } else { None };

        let (mut subscriptions, mut first) = (Subscriptions::default(), 0);
        for page in pages {
            let texts = self.database.query(SUBSCRIPTIONS, &[&column(page, |endpoint| endpoint.id)]).await?;
            let compiling = self.workers.run(Some(app), move |slices| {
                for (place, text) in (first..).zip(texts) {
                    for subscription in serde_json::from_str::<Vec<Subscription>>(&text).map_err(Error::internal)? {
                        slices.proceed()?;
                        subscriptions.add(place, subscription)?;
                    }
                }
                Ok(subscriptions)
            });
            subscriptions = compiling.await?;
            first += page.len();
        }
        Ok(Some(Routing {
            app,
            config_version: stored.config_version,
            uid: stored.uid,
            is_active: stored.is_active,
            has_quota: stored.has_quota,
            endpoints: endpoints.into_iter().map(Subscriber::from).collect(),
            subscriptions,
            catalog: stored.catalog.map(|events| Catalog::new(events.0)),
        }))
    }
}

impl From<StoredEndpoint> for Subscriber {
    fn from(StoredEndpoint { id, number, is_active, channels, .. }: StoredEndpoint) -> Self {
        Self {
            route: Route { endpoint: id, number },
            is_active,
            channels: channels.and_then(|json| json.0).unwrap_or_default(),
        }
    }
}

fn pages(endpoints: &[StoredEndpoint]) -> Vec<&[StoredEndpoint]> {
    let mut bytes = 0;
    let pages = endpoints.split_inclusive(|endpoint| {
        bytes = if bytes < PAGE_BYTES { bytes } else { 0 } + endpoint.subscription_bytes;
        bytes >= PAGE_BYTES
    });
    pages.collect()
}
