//! What a process hands to each role it runs.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::broker::{Broker, Tickets};
use crate::settings::Settings;
use crate::store::Database;

#[derive(Clone)]
pub struct Context {
    pub settings: Arc<Settings>,
    pub database: Database,
    pub broker: Broker,
    pub tickets: Tickets,
    /// Cancelled when the role should finish what it holds and return.
    pub stop: CancellationToken,
}
