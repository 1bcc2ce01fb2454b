//! An endpoint as the dispatcher needs it: unsealed and parsed once, then used for every attempt.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use hookhaul_shared::model::endpoint::Policy;
use hookhaul_shared::model::{AppId, AppSpec, EndpointId, EndpointSecrets, EndpointSpec, Limits};
use hookhaul_shared::settings::Settings;
use hookhaul_shared::signing::AppSecrets;
use hookhaul_shared::store::{self, Connection, Document, Statement};
use hookhaul_shared::{row, sql};

use crate::sending::{ParsedKeys, Recipient, Stages};

pub struct Target {
    pub id: EndpointId,
    pub app: AppId,
    pub config_version: i64,
    /// False while the endpoint or its app is disabled or deleted.
    pub sendable: bool,
    pub policy: Policy,
    pub limits: Limits,
    pub stages: Stages,
    /// Roughly the memory that it takes.
    pub bytes: usize,
}

row! {
    struct Stored {
        id: EndpointId,
        app_id: AppId,
        sendable: bool,
        spec: Document,
        secrets: Vec<u8>,
        config_version: i64,
        app_slug: String,
        app_spec: Document,
        app_secrets: Vec<u8>,
    }
}

const LOAD: Statement<Stored> = sql!(Stored => "
    SELECT id, app_id, sendable, spec, (SELECT secrets FROM endpoints WHERE id = e.id), config_version, app_slug, app_secrets,
           (SELECT spec FROM app_specs WHERE app_id = e.app_id) AS app_spec
    FROM endpoint_states e
    CROSS JOIN LATERAL (SELECT config_version, slug AS app_slug, secrets AS app_secrets FROM apps WHERE id = e.app_id LIMIT 1) AS app
    WHERE id = ANY($1) AND spec ->> 'type' IS DISTINCT FROM 'poll'");

/// An endpoint that is gone, that is polled, or that cannot be opened, is left out, and its work waits.
pub async fn load(
    connection: &Connection,
    settings: &Settings,
    ids: &[EndpointId],
) -> store::Result<HashMap<EndpointId, Arc<Target>>> {
    let (mut targets, mut apps, mut keys) = (HashMap::new(), HashMap::new(), ParsedKeys::default());
    for stored in connection.query_each(LOAD, &[&ids]).await? {
        let endpoint_id = stored.as_ref().ok().map(|stored| stored.id.to_string());
        match stored.map_err(Into::into).and_then(|stored| Target::open(stored, settings, &mut apps, &mut keys)) {
            Ok(target) => drop(targets.insert(target.id, Arc::new(target))),
            Err(error) => tracing::error!(endpoint_id, error = format!("{error:#}"), "cannot load an endpoint"),
        }
    }
    Ok(targets)
}

impl Target {
    pub fn has_limits_to_keep(&self) -> bool {
        self.sendable && self.limits.any()
    }

    fn open(
        stored: Stored,
        settings: &Settings,
        apps: &mut HashMap<AppId, (AppSpec, AppSecrets)>,
        keys: &mut ParsedKeys,
    ) -> anyhow::Result<Self> {
        let Stored { id, app_id: app, sendable, config_version, app_slug, .. } = stored;
        let (spec, secrets): (EndpointSpec, EndpointSecrets) =
            (stored.spec.read(id)?, settings.sealer.open(id, &stored.secrets)?);
        let (app_spec, app_secrets) = match apps.entry(app) {
            Entry::Occupied(opened) => opened.into_mut(),
            Entry::Vacant(place) => {
                place.insert((stored.app_spec.read(app)?, settings.sealer.open(app, &stored.app_secrets)?))
            }
        };
        let recipient = Recipient { endpoint: id, spec: &spec, secrets, app, app_slug, app_spec, app_secrets };
        let stages = Stages::new(recipient, settings, keys)?;
        let bytes =
            2048 + stages.bytes() + 2 * (stored.secrets.len() + stored.app_secrets.len() + spec.destination.url.len());
        Ok(Self { id, app, config_version, sendable, policy: spec.policy, limits: spec.limits, stages, bytes })
    }
}
