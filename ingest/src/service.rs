//! What every request shares.

use std::net::SocketAddr;
use std::ops::Deref;

use hookhaul_shared::context::Context;
use hookhaul_shared::store;
use tokio::sync::Semaphore;

use crate::access::Keys;
use crate::intake::Intake;

/// Of all the request bodies in memory at once.
const BODY_BYTES: usize = 48 << 20;
const PROBES_AT_ONCE: usize = 64;

pub struct Service {
    context: Context,
    pub deployment_id: String,
    /// Where customers reach the portal, with no slash at its end.
    pub public_url: String,
    pub keys: Keys,
    pub intake: Intake,
    pub body_bytes: Semaphore,
    pub probes: Semaphore,
}

impl Service {
    pub async fn new(context: Context, listening: SocketAddr) -> store::Result<Self> {
        let installation =
            context.database.connection().await?.query_one("SELECT deployment_id FROM installation", &[]).await?;
        Ok(Self {
            deployment_id: installation.get(0),
            public_url: match &context.settings.public_url {
                Some(url) => url.as_str().trim_end_matches('/').to_owned(),
                None if listening.ip().is_unspecified() => format!("http://localhost:{}", listening.port()),
                None => format!("http://{listening}"),
            },
            keys: Keys::new(&context.settings),
            intake: Intake::new(context.clone()),
            body_bytes: Semaphore::new(BODY_BYTES),
            probes: Semaphore::new(PROBES_AT_ONCE),
            context,
        })
    }
}

impl Deref for Service {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}
