//! What every operation shares.

use std::net::SocketAddr;
use std::sync::Arc;

use hookhaul_intake::Intake;
use hookhaul_shared::context::Context;
use hookhaul_shared::model::AppId;
use hookhaul_shared::scripts::Scripts;
use hookhaul_shared::settings::Settings;
use hookhaul_shared::sql;
use hookhaul_shared::store::Database;
use hookhaul_shared::turns::Turns;
use moka::sync::Cache;
use url::Url;

use crate::keyring::Keyring;
use crate::oidc::Provider;
use crate::reveals::{self, Noted};
use crate::svix::apps::Found;
use crate::watcher::Watcher;

pub struct Service {
    pub settings: Arc<Settings>,
    pub deployment_id: String,
    /// Where customers reach the portal, with no slash at its end.
    pub public_url: String,
    /// The same for operators.
    pub operators_url: String,
    pub keys: Keyring,
    pub intake: Intake,
    pub(crate) database: Database,
    /// Those that are published to through Svix's API.
    pub(crate) apps_by_name: Cache<String, Found>,
    /// Tests of endpoints that are under way.
    pub(crate) probes: Turns<AppId>,
    pub(crate) scripts: Scripts,
    pub(crate) watcher: Arc<Watcher>,
    pub(crate) provider: Option<Provider>,
    pub(crate) noted: Noted,
}

impl Service {
    pub async fn new(context: Context, listening: SocketAddr) -> anyhow::Result<Self> {
        let settings = context.settings.clone();
        let base = |url: Option<&Url>| match url {
            Some(url) => url.as_str().trim_end_matches('/').to_owned(),
            None if listening.ip().is_unspecified() => format!("http://localhost:{}", listening.port()),
            None => format!("http://{listening}"),
        };
        let open_to_operators = settings
            .public_url
            .as_ref()
            .filter(|_| settings.portal_listen_operators || settings.portal_listen.is_none());
        Ok(Self {
            deployment_id: context
                .database
                .query_one(sql!(String => "SELECT deployment_id FROM installation"), &[])
                .await?,
            public_url: base(settings.public_url.as_ref()),
            operators_url: base(settings.operators_url.as_ref().or(open_to_operators)),
            provider: settings.oidc.as_ref().map(|_| Provider::new(&settings)).transpose()?,
            noted: reveals::none_noted(),
            settings,
            keys: Keyring::new(&context),
            apps_by_name: Cache::new(50_000),
            database: context.database.lesser_half(),
            probes: Turns::new(64, 16),
            scripts: Scripts::default(),
            watcher: Arc::new(Watcher::new(context.database.clone())),
            intake: Intake::new(context),
        })
    }
}
