//! What every operation shares.

use std::net::SocketAddr;
use std::sync::Arc;

use hookhaul_intake::Intake;
use hookhaul_shared::context::Context;
use hookhaul_shared::model::AppId;
use hookhaul_shared::scripts::Scripts;
use hookhaul_shared::settings::Settings;
use hookhaul_shared::sql;
use hookhaul_shared::store::{self, Database};
use hookhaul_shared::turns::Turns;

use crate::keyring::Keyring;
use crate::watcher::Watcher;

pub struct Service {
    pub settings: Arc<Settings>,
    pub deployment_id: String,
    /// Where customers reach the portal, with no slash at its end.
    pub public_url: String,
    pub keys: Keyring,
    pub intake: Intake,
    pub(crate) database: Database,
    /// Tests of endpoints that are under way.
    pub(crate) probes: Turns<AppId>,
    pub(crate) scripts: Scripts,
    pub(crate) watcher: Arc<Watcher>,
}

impl Service {
    pub async fn new(context: Context, listening: SocketAddr) -> store::Result<Self> {
        Ok(Self {
            deployment_id: context
                .database
                .query_one(sql!(String => "SELECT deployment_id FROM installation"), &[])
                .await?,
            public_url: context.settings.public_base(listening),
            settings: context.settings.clone(),
            keys: Keyring::new(&context),
            database: context.database.lesser_half(),
            probes: Turns::new(64, 16),
            scripts: Scripts::default(),
            watcher: Arc::new(Watcher::new(context.database.clone())),
            intake: Intake::new(context),
        })
    }
}
