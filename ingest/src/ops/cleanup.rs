//! Removing history ahead of retention.

use hookhaul_shared::model::{DeliveryId, EventId};
use hookhaul_shared::store::transitions::{self, Removal};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::deliveries::StatusFilter;
use crate::access::{Access, Administer};
use crate::error::Result;
use crate::input::{Moment, period};

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Cleanup {
    /// Takes deliveries that finished before this.
    pub before: Moment,
    /// Spares those accepted before this.
    pub after: Option<Moment>,
    pub status: Option<StatusFilter>,
    /// Only count.
    pub dry_run: Option<bool>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Cleaned {
    pub deleted: i64,
}

/// An event goes with its last delivery, unless an endpoint missed it.
pub async fn run(app: &Access<Administer>, cleanup: Cleanup) -> Result<Cleaned> {
    let (after, finished_before) = period(cleanup.after, Some(cleanup.before), "before")?;
    let statuses = StatusFilter::finished(cleanup.status)?;
    let mut removal = Removal { app: app.id, after: DeliveryId::first_at(after), finished_before, statuses };
    let database = &app.service.database;
    if cleanup.dry_run == Some(true) {
        return Ok(Cleaned { deleted: removal.count(&database.connection().await?).await? });
    }
    let mut deleted = 0;
    loop {
        let connection = database.connection().await?;
        let removed = transitions::remove_finished(&connection, &mut removal).await?;
        if removed.is_empty() {
            return Ok(Cleaned { deleted });
        }
        deleted += removed.len() as i64;
        let events: Vec<EventId> = removed.into_iter().map(DeliveryId::event).collect();
        transitions::remove_unneeded_events(&connection, app.id, &events, true).await?;
    }
}
