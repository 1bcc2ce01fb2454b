//! Proof that a caller may poll an endpoint: its token, or the right to manage its app.

use std::sync::Arc;

use hookhaul_shared::error::{Code, Error, Result};
use hookhaul_shared::input::check_slug;
use hookhaul_shared::model::{AppId, EndpointId, EndpointSecrets, EndpointSpec, EndpointType, check_uid};
use hookhaul_shared::store::{Database, Document, Statement};
use hookhaul_shared::{row, sql};

use crate::access::{Access, Manage};
use crate::keyring::{KeyHash, hash_key};
use crate::service::Service;

#[derive(Clone)]
pub struct Poller {
    pub(super) service: Arc<Service>,
    pub(super) database: Database,
    pub(super) app: AppId,
    pub(super) endpoint: EndpointId,
    pub(super) spec: EndpointSpec,
    pub(super) config_version: i64,
    pub(super) is_active: bool,
    slug: String,
    token: Option<KeyHash>,
}

row! {
    struct Stored {
        id: EndpointId,
        app_id: AppId,
        sendable: bool,
        config_version: i64,
        spec: Document,
        secrets: Vec<u8>,
    }
}

const FIND: Statement<Stored> = sql!(Stored => "
    SELECT e.id, app_id, sendable, config_version, spec, (SELECT secrets FROM endpoints WHERE id = e.id)
    FROM apps CROSS JOIN LATERAL (
        SELECT * FROM endpoint_states WHERE id = coalesce($2, (SELECT endpoint_id FROM endpoint_uids WHERE app_id = apps.id AND uid = $3))
        LIMIT 1) AS e
    WHERE slug = $1 AND apps.deleted_at IS NULL AND app_id = apps.id AND e.deleted_at IS NULL");

impl Poller {
    pub async fn of(app: &Access<Manage>, endpoint: EndpointId) -> Result<Self> {
        Self::load(app.service.clone(), &app.slug, &endpoint.to_string(), None).await
    }

    /// `endpoint` is an id or a uid.
    pub async fn with_token(service: Arc<Service>, slug: &str, endpoint: &str, token: &str) -> Result<Self> {
        Self::load(service, slug, endpoint, Some(hash_key(token))).await
    }

    /// After an edit, which may have replaced the token.
    pub(super) async fn again(&self) -> Result<Self> {
        Self::load(self.service.clone(), &self.slug, &self.endpoint.to_string(), self.token).await
    }

    async fn load(service: Arc<Service>, slug: &str, name: &str, token: Option<KeyHash>) -> Result<Self> {
        let refused = || match token {
            Some(_) => Error::new(Code::Unauthorized, "the poll token is not this endpoint's, or has been replaced"),
            None => Error::not_found("endpoint"),
        };
        check_slug("app", slug).map_err(|_| refused())?;
        let (id, uid) = (name.parse::<EndpointId>().ok(), Some(name).filter(|name| check_uid(name).is_ok()));
        let stored = service.database.query_opt(FIND, &[&slug, &id, &uid]).await?.ok_or_else(refused)?;
        let Stored { id: endpoint, app_id: app, sendable: is_active, config_version, .. } = stored;
        let secrets: EndpointSecrets = service.settings.sealer.open(endpoint, &stored.secrets)?;
        if token.is_some() && token != secrets.poll_token.as_deref().map(hash_key) {
            return Err(refused());
        }
        let spec: EndpointSpec = stored.spec.read(endpoint)?;
        if spec.destination.kind != EndpointType::Poll {
            return Err(Error::conflict(format!(
                "the endpoint's type is `{}`, and only `poll` can be polled",
                spec.destination.kind
            )));
        }
        let (database, slug) = (service.database.for_app(app), slug.to_owned());
        Ok(Self { service, database, app, endpoint, spec, config_version, is_active, slug, token })
    }
}
