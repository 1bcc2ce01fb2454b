//! The operations that Svix's API has and ours lacks, on the same apps, endpoints and events.

pub mod apps;
pub mod attempts;
pub mod deliveries;
pub mod endpoints;
pub mod event_types;
pub mod import;
pub mod links;
pub mod messages;
pub mod tasks;
mod window;

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::store::format;

pub use self::window::Window;
use crate::service::Service;

/// The release before knows nothing of what these operations store.
pub async fn check_ready(service: &Service) -> Result<()> {
    if format::is_finished(&service.database).await? { Ok(()) } else { Err(Error::needs_finish("/api/v1")) }
}
