//! An endpoint's two rows, read and written.

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::endpoint::Health;
use hookhaul_shared::model::{Endpoint, EndpointConfig, EndpointId, EndpointNumber, Subscription, Time};
use hookhaul_shared::store::{Connection, Document, Json, NoColumns, Statement};
use hookhaul_shared::{concatcp, row, sql};

use crate::access::{Manage, OpenApp};
use crate::change::Change;

row! {
    pub struct Stored {
        id: EndpointId,
        number: EndpointNumber,
        is_active: bool,
        spec: Document,
        subscriptions: Json<Vec<Subscription>>,
        secrets: Vec<u8>,
        created_at: Time,
        updated_at: Time,
        ..health: Health,
    }
}

/// Deleted ones too.
pub const EVER: &str = "
    SELECT id, number, is_active, (SELECT spec FROM endpoint_specs WHERE endpoint_id = id), subscriptions, secrets,
           created_at, updated_at, failure_count, failing_since, last_failure_at, auto_disabled_at
    FROM endpoints WHERE app_id = $1";
pub const ENDPOINTS: &str = concatcp!(EVER, " AND deleted_at IS NULL");

impl Stored {
    /// With its credentials as they are.
    pub fn open(self, app: &OpenApp) -> Result<Endpoint> {
        let Self { id, number, is_active, health, created_at, updated_at, .. } = self;
        let (spec, secrets) = (self.spec.read(id)?, app.service.settings.sealer.open(id, &self.secrets)?);
        let config = EndpointConfig { spec, subscriptions: self.subscriptions.0, secrets, is_active };
        Ok(Endpoint { id, number, config, health, created_at, updated_at })
    }
}

/// Less what the caller may not see.
pub fn shown(app: &OpenApp, endpoint: Endpoint) -> Endpoint {
    let mut config = endpoint.config.masked();
    if !app.caller.may::<Manage>() {
        config.secrets.conceal();
    }
    config.spec.destination.url = app.caller.shown_url(config.url()).to_owned();
    if let Some(oauth2) = &mut config.secrets.oauth2 {
        oauth2.token_url = app.caller.shown_url(&oauth2.token_url).to_owned();
    }
    Endpoint { config, ..endpoint }
}

pub async fn find(app: &OpenApp, connection: &Connection, id: EndpointId) -> Result<Endpoint> {
    let found = connection.query_opt(sql!(Stored => ENDPOINTS, " AND id = $2"), &[&app.id, &id]).await?;
    found.ok_or_else(|| Error::not_found("endpoint"))?.open(app)
}

pub async fn save(app: &OpenApp, change: &Change<'_>, id: EndpointId, config: &EndpointConfig) -> Result<Endpoint> {
    const SAVE: Statement<i32> = sql!(i32 => "
        UPDATE endpoints SET subscriptions = $2, secrets = $3, is_active = $4, updated_at = now() WHERE id = $1
        RETURNING octet_length(subscriptions::text)");
    const SAVE_SPEC: Statement<NoColumns> = sql!(
        "
        INSERT INTO endpoint_specs (endpoint_id, spec, subscription_bytes) VALUES ($1, $2, $3)
        ON CONFLICT (endpoint_id) DO UPDATE SET spec = $2, subscription_bytes = $3"
    );
    let sealed = app.service.settings.sealer.seal(id, &config.secrets);
    let bytes = change.query_one(SAVE, &[&id, &Json(&config.subscriptions), &sealed, &config.is_active]).await?;
    change.execute(SAVE_SPEC, &[&id, &Document::of(&config.spec, config.secrets.options()), &bytes]).await?;
    find(app, change, id).await
}
