//! An endpoint as the dispatcher needs it: unsealed and parsed once, then used for every attempt.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use hookhaul_shared::model::{AppId, EndpointId, Limits, RetryOn};
use hookhaul_shared::settings::Settings;
use hookhaul_shared::signing::{AppSecrets, EndpointSecrets, Scheme};
use hookhaul_shared::store::{self, Connection, Row};

use crate::sending::{ParsedKeys, Recipient, Stages};

pub struct Target {
    pub id: EndpointId,
    pub app: AppId,
    pub config_version: i64,
    /// False while the endpoint or its app is disabled or deleted.
    pub sendable: bool,
    pub timeout: Duration,
    pub max_attempts: i32,
    pub retry_on: RetryOn,
    pub limits: Limits,
    pub stages: Stages,
}

/// An endpoint that is gone, or that cannot be opened, is left out, and its work waits.
pub async fn load(
    connection: &Connection,
    settings: &Settings,
    ids: &[EndpointId],
) -> store::Result<HashMap<EndpointId, Arc<Target>>> {
    const LOAD: &str = "
        SELECT e.id, e.app_id, e.url, e.secrets, e.timeout_seconds, e.max_attempts, e.retry_on, e.body_format,
               e.rate_limit, e.max_concurrency, e.ordered, a.config_version, a.signature_schemes, a.secrets AS app_secrets,
               e.is_active AND a.is_active AND e.deleted_at IS NULL AND a.deleted_at IS NULL AS sendable
        FROM endpoints e CROSS JOIN LATERAL (SELECT * FROM apps WHERE id = e.app_id LIMIT 1) AS a
        WHERE e.id = ANY($1)";
    let (mut targets, mut apps, mut keys) = (HashMap::new(), HashMap::new(), ParsedKeys::default());
    for row in connection.query(LOAD, &[&ids]).await? {
        let id: EndpointId = row.get("id");
        match Target::from_row(&row, settings, &mut apps, &mut keys) {
            Ok(target) => drop(targets.insert(id, Arc::new(target))),
            Err(error) => tracing::error!(endpoint_id = %id, error = format!("{error:#}"), "cannot load an endpoint"),
        }
    }
    Ok(targets)
}

impl Target {
    pub fn has_limits_to_keep(&self) -> bool {
        self.sendable && self.limits.any()
    }

    fn from_row(
        row: &Row,
        settings: &Settings,
        apps: &mut HashMap<AppId, AppSecrets>,
        keys: &mut ParsedKeys,
    ) -> anyhow::Result<Self> {
        let (id, app) = (row.get("id"), row.get("app_id"));
        let own: EndpointSecrets = settings.sealer.open(id, row.get("secrets"))?;
        let app_secrets = match apps.entry(app) {
            Entry::Occupied(opened) => opened.into_mut(),
            Entry::Vacant(place) => place.insert(settings.sealer.open(app, row.get("app_secrets"))?),
        };
        let recipient = Recipient {
            endpoint: id,
            app,
            url: row.get("url"),
            headers: own.headers,
            body_format: row.get("body_format"),
            schemes: &row.get::<_, Vec<Scheme>>("signature_schemes"),
            app_secrets,
            own_secrets: own.secrets.as_ref(),
        };
        Ok(Self {
            id,
            app,
            config_version: row.get("config_version"),
            sendable: row.get("sendable"),
            timeout: Duration::from_secs(row.get::<_, i32>("timeout_seconds") as u64),
            max_attempts: row.get("max_attempts"),
            retry_on: row.get("retry_on"),
            limits: Limits::from_row(row),
            stages: Stages::new(recipient, settings, keys)?,
        })
    }
}
