//! An app as intake needs it, kept in memory and labelled with the version it was read at.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hookhaul_shared::model::AppId;
use hookhaul_shared::store::transitions::{NewEvent, Route};
use hookhaul_shared::store::{Database, Json};
use moka::sync::Cache;
use tokio::sync::Mutex;

use super::Offer;
use crate::error::{Error, Result};
use crate::matching::{EventDefinition, Schema, Subscription, Subscriptions};

const CACHE_BYTES: u64 = 32 << 20;
const FORGET_AFTER: Duration = Duration::from_mins(10);

/// Events by name. A schema is compiled when its event first comes.
type Catalog = HashMap<String, (EventDefinition, OnceLock<Result<Schema>>)>;

pub struct Routing {
    pub app: AppId,
    pub config_version: i64,
    pub is_active: bool,
    /// Each with whether it is active. Subscriptions name an endpoint by its place here.
    endpoints: Vec<(Route, bool)>,
    subscriptions: Subscriptions,
    /// Only if the app validates payloads.
    catalog: Option<Catalog>,
    /// A rough size in memory.
    bytes: usize,
}

impl Routing {
    pub fn route(&self, offer: &Offer, config_version: Option<i64>) -> Result<NewEvent> {
        self.catalog.iter().try_for_each(|catalog| validate(catalog, offer))?;
        let (mut routed, mut filtered, mut missed) = (Vec::new(), Vec::new(), Vec::new());
        for (subscriber, passes) in self.subscriptions.matching(&offer.name, &offer.payload) {
            match (self.endpoints[subscriber], passes) {
                ((route, _), false) => filtered.push(route),
                ((route, false), true) => missed.push(route),
                ((route, true), true) => routed.push(route),
            }
        }
        Ok(NewEvent {
            id: offer.id,
            app: self.app,
            config_version,
            name: offer.name.clone(),
            payload: offer.payload.clone(),
            idempotency_key: offer.idempotency_key.clone(),
            routed,
            filtered,
            missed,
        })
    }
}

fn validate(catalog: &Catalog, offer: &Offer) -> Result<()> {
    let unknown = || {
        Error::invalid(
            "event_name",
            format!("`{}` is not in the app's catalog, and the app validates payloads", offer.name),
        )
    };
    let (definition, compiled) = catalog.get(&offer.name).ok_or_else(unknown)?;
    let Some(schema) = &definition.schema else { return Ok(()) };
    compiled.get_or_init(|| Schema::compile(schema)).as_ref().map_err(Error::clone)?.check(&offer.payload)
}

pub struct Routings {
    database: Database,
    cache: Cache<String, Arc<Routing>>,
    /// After an edit every publisher finds the cache stale at once. One of them reloads, by slug's hash.
    reloading: ([Mutex<()>; 16], RandomState),
}

impl Routings {
    pub fn new(database: Database) -> Self {
        let cache = Cache::builder()
            .max_capacity(CACHE_BYTES)
            .weigher(|_, routing: &Arc<Routing>| routing.bytes.min(CACHE_BYTES as usize / 4) as u32)
            .eviction_policy(moka::policy::EvictionPolicy::lru())
            .time_to_idle(FORGET_AFTER);
        Self { database, cache: cache.build(), reloading: Default::default() }
    }

    pub fn cached(&self, slug: &str) -> Option<Arc<Routing>> {
        self.cache.get(slug)
    }

    /// Reflects every edit that was answered before this was called.
    pub async fn fresh(&self, slug: &str) -> Result<Option<Arc<Routing>>> {
        const VERSION: &str = "SELECT id, config_version FROM apps WHERE slug = $1 AND deleted_at IS NULL";
        let Some(row) = self.database.connection().await?.query_opt(VERSION, &[&slug]).await? else {
            self.cache.invalidate(slug);
            return Ok(None);
        };
        let (app, version): (AppId, i64) = (row.get("id"), row.get("config_version"));

        let (locks, hasher) = &self.reloading;
        let _reloading = locks[hasher.hash_one(slug) as usize % locks.len()].lock().await;
        if let Some(routing) =
            self.cached(slug).filter(|routing| routing.app == app && routing.config_version >= version)
        {
            return Ok(Some(routing));
        }
        let routing = self.load(app).await?.map(Arc::new);
        routing.iter().for_each(|routing| self.cache.insert(slug.to_owned(), routing.clone()));
        Ok(routing)
    }

    /// The version is read first, so it is never newer than what it labels.
    async fn load(&self, app: AppId) -> Result<Option<Routing>> {
        const APP: &str = "
            SELECT config_version, is_active, CASE WHEN validate_payloads
                THEN coalesce((SELECT events FROM catalogs WHERE slug = catalog_slug), '[]') END AS catalog
            FROM apps WHERE id = $1 AND deleted_at IS NULL";
        const ENDPOINTS: &str = "
            SELECT id, number, is_active, subscriptions FROM endpoints WHERE app_id = $1 AND deleted_at IS NULL ORDER BY number";
        let connection = self.database.connection().await?;
        let Some(row) = connection.query_opt(APP, &[&app]).await? else { return Ok(None) };
        let definitions = row.get::<_, Option<Json<Vec<EventDefinition>>>>("catalog");
        let by_name = |definition: EventDefinition| (definition.name.clone(), (definition, OnceLock::new()));
        let mut routing = Routing {
            app,
            config_version: row.get("config_version"),
            is_active: row.get("is_active"),
            endpoints: Vec::new(),
            subscriptions: Subscriptions::default(),
            catalog: definitions.map(|definitions| definitions.0.into_iter().map(by_name).collect()),
            bytes: 512 + 4 * row.raw_size_bytes(),
        };
        for row in connection.query(ENDPOINTS, &[&app]).await? {
            for subscription in row.get::<_, Json<Vec<Subscription>>>("subscriptions").0 {
                routing.subscriptions.add(routing.endpoints.len(), subscription)?;
            }
            routing
                .endpoints
                .push((Route { endpoint: row.get("id"), number: row.get("number") }, row.get("is_active")));
            routing.bytes += 4 * row.raw_size_bytes();
        }
        Ok(Some(routing))
    }
}
