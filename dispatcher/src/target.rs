//! An endpoint as the dispatcher needs it: unsealed and parsed once, then used for every attempt.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hookhaul_shared::model::{AppId, BodyFormat, EndpointId, Limits, RetryOn};
use hookhaul_shared::settings::Settings;
use hookhaul_shared::signing::{AppSecrets, EndpointSecrets, KeyPair, Rotation, Scheme, Secret, Signer, TokenSigner};
use hookhaul_shared::store::{self, Connection, Row};
use http::header::{CONTENT_TYPE, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::outbound::Destination;

pub struct Target {
    pub id: EndpointId,
    pub app: AppId,
    pub config_version: i64,
    /// False while the endpoint or its app is disabled or deleted.
    pub sendable: bool,
    pub destination: Destination,
    pub headers: HeaderMap,
    pub timeout: Duration,
    pub max_attempts: i32,
    pub retry_on: RetryOn,
    pub body_format: BodyFormat,
    pub limits: Limits,
    pub signers: Signers,
}

/// None where the app has turned the scheme off. Parsing a key is slow, so an app's endpoints share these.
#[derive(Clone)]
pub struct Signers {
    pub secrets: Option<Arc<Rotation<Signer>>>,
    pub key_pairs: Option<Arc<Rotation<TokenSigner>>>,
}

impl Signers {
    fn of_app(row: &Row, settings: &Settings) -> anyhow::Result<Self> {
        let app: AppSecrets = settings.sealer.open(row.get::<_, AppId>("app_id"), row.get("app_secrets"))?;
        let schemes: Vec<Scheme> = row.get("signature_schemes");
        let key_pairs = schemes.contains(&Scheme::Jwt).then(|| app.key_pairs.try_map(KeyPair::signer).map(Arc::new));
        Ok(Self {
            secrets: schemes.contains(&Scheme::Standard).then(|| ready(&app.secrets)),
            key_pairs: key_pairs.transpose()?,
        })
    }
}

fn ready(secrets: &Rotation<Secret>) -> Arc<Rotation<Signer>> {
    let Ok(signers) = secrets.try_map(|secret| Ok::<_, Infallible>(secret.signer()));
    Arc::new(signers)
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
    let (mut targets, mut signers) = (HashMap::new(), HashMap::new());
    for row in connection.query(LOAD, &[&ids]).await? {
        let id: EndpointId = row.get("id");
        match Target::from_row(&row, settings, &mut signers) {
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

    fn from_row(row: &Row, settings: &Settings, of_apps: &mut HashMap<AppId, Signers>) -> anyhow::Result<Self> {
        let (id, app) = (row.get("id"), row.get("app_id"));
        let own: EndpointSecrets = settings.sealer.open(id, row.get("secrets"))?;
        let mut signers = match of_apps.entry(app) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => place.insert(Signers::of_app(row, settings)?).clone(),
        };
        if let (Some(secrets), Some(own)) = (&mut signers.secrets, &own.secrets) {
            *secrets = ready(own);
        }

        let mut headers = HeaderMap::with_capacity(own.headers.len() + 8);
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(USER_AGENT, format!("Hookhaul/{}", hookhaul_shared::VERSION).try_into()?);
        for (name, value) in own.headers {
            headers.insert(HeaderName::try_from(name)?, value.try_into()?);
        }
        Ok(Self {
            id,
            app,
            config_version: row.get("config_version"),
            sendable: row.get("sendable"),
            destination: Destination::new(row.get("url"), &settings.address_policy)?,
            headers,
            timeout: Duration::from_secs(row.get::<_, i32>("timeout_seconds") as u64),
            max_attempts: row.get("max_attempts"),
            retry_on: row.get("retry_on"),
            body_format: row.get("body_format"),
            limits: Limits::from_row(row),
            signers,
        })
    }
}
