//! Removing history ahead of retention.

use crate::change::change;
use hookhaul_shared::model::{DeliveryId, EventId};
use hookhaul_shared::sql;
use hookhaul_shared::store::Statement;
use hookhaul_shared::store::audit::Entry;
use hookhaul_shared::store::transitions::{self, Removal};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::access::{Access, Administer};
use crate::deliveries::StatusFilter;
use hookhaul_shared::error::Result;
use hookhaul_shared::input::{Moment, period};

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

/// An event goes with its last delivery, unless an endpoint missed it. One that had none goes too, unless a
/// status is named.
pub async fn run(app: &Access<Administer>, cleanup: Cleanup) -> Result<Cleaned> {
    let (after, finished_before) = period(cleanup.after, Some(cleanup.before), "before")?;
    let statuses = StatusFilter::finished(cleanup.status)?;
    let last = DeliveryId::last_at(finished_before);
    let mut removal = Removal { app: app.id, after: DeliveryId::first_at(after), last, finished_before, statuses };
    let database = &app.database;
    if cleanup.dry_run == Some(true) {
        return Ok(Cleaned { deleted: removal.count(&database.connection().await?).await? });
    }
    // The pages that follow are commits of their own.
    let asked =
        json!({ "after": cleanup.after.map(|after| after.0), "before": finished_before, "status": cleanup.status });
    change(app).await?.commit(Entry::new("deliveries.cleaned_up").with(&asked)).await?;
    if cleanup.status.is_none() {
        remove_unmatched(app, EventId::first_at(after), EventId::first_at(finished_before)).await?;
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

async fn remove_unmatched(app: &Access<Administer>, mut after: EventId, before: EventId) -> Result<()> {
    const NEXT_PAGE: Statement<EventId> =
        sql!(EventId => "SELECT id FROM events WHERE app_id = $1 AND id > $2 AND id < $3 ORDER BY id LIMIT 1000");
    loop {
        let connection = app.database.connection().await?;
        let page = connection.query(NEXT_PAGE, &[&app.id, &after, &before]).await?;
        let Some(last) = page.last() else { return Ok(()) };
        after = *last;
        transitions::remove_unneeded_events(&connection, app.id, &page, true).await?;
    }
}
