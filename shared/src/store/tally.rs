//! What one commit changes in the counts. It is appended as one row, for the scheduler to fold into
//! the rollups, so analytics are exact and share no lock with the hot path.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Connection, Json, Result};
use crate::model::{AppId, Counts, EndpointId, EventId, Time};
use crate::sql;

/// Stands for an endpoint where counts are of a whole app.
pub const WHOLE_APP: EndpointId = EndpointId::MIN;

/// Everything about a delivery counts in the minute in which its event was accepted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TallyKey {
    pub app: AppId,
    pub endpoint: EndpointId,
    minute: i64,
}

impl TallyKey {
    pub fn time(&self) -> Time {
        Time::from_timestamp(self.minute * 60, 0).unwrap_or_default()
    }
}

#[derive(Default)]
pub struct Tally(HashMap<TallyKey, Counts>);

impl Tally {
    pub fn of(&mut self, app: AppId, endpoint: EndpointId, event: EventId) -> &mut Counts {
        self.0.entry(TallyKey { app, endpoint, minute: event.time().timestamp() / 60 }).or_default()
    }

    pub(super) fn changes(&self) -> Json<Vec<(&TallyKey, &Counts)>> {
        Json(self.0.iter().collect())
    }

    pub(super) async fn save(&self, connection: &Connection) -> Result<()> {
        if !self.0.is_empty() {
            connection.execute(sql!("INSERT INTO tallies (changes) VALUES ($1)"), &[&self.changes()]).await?;
        }
        Ok(())
    }
}
