//! Where the sweep learns of endpoints that may have work to start: work that has just fallen due, edits that
//! may have freed some, and a slow round of all endpoints with work for whatever those two miss.

use std::time::Duration;

use hookhaul_shared::model::{AuditId, EndpointId, Time};
use hookhaul_shared::sql;
use hookhaul_shared::store::{self, Database, Statement};

use super::watch::Watch;

/// Each span of time is read again this much later, for the transactions that were slow to commit.
const SECOND_LOOK: Duration = Duration::from_secs(25);
/// After a longer gap, as at the start, all endpoints with work are looked at.
const LONGEST_SPAN: Duration = Duration::from_mins(1);
const ROUND_PER_SWEEP: i32 = 100;
const PAGE: i32 = 10_000;

const FELL_DUE: Statement<Vec<EndpointId>> = sql!(Vec<EndpointId> => "
    SELECT ARRAY(SELECT DISTINCT endpoint_id FROM (
        SELECT endpoint_id FROM work WHERE payload_bytes >= 0 AND due_at >= $1 AND due_at < $2 OFFSET 0) AS due)");

const EDITED: Statement<Vec<EndpointId>> = sql!(Vec<EndpointId> => "
    WITH edit AS (SELECT DISTINCT app_id, target_id, action, changes ->> 'is_active' AS switch FROM audit_entries WHERE id >= $1 AND id < $2)
    SELECT ARRAY(
        SELECT substr(target_id, 4)::uuid FROM edit WHERE action LIKE 'endpoint.%' AND target_id ~ '^ep_[0-9a-f]{32}$'
        UNION
        SELECT unnest(ARRAY(SELECT id FROM endpoints WHERE app_id = edit.app_id)) FROM edit WHERE action LIKE 'app.%' AND switch IS NOT NULL)");

/// Hops along the index, one probe for each endpoint.
const WITH_WORK: Statement<Vec<EndpointId>> = sql!(Vec<EndpointId> => "
    WITH RECURSIVE busy (endpoint, hops) AS (
        SELECT $1::uuid, 0
        UNION ALL
        SELECT (SELECT endpoint_id FROM work WHERE endpoint_id > endpoint ORDER BY endpoint_id LIMIT 1), hops + 1
        FROM busy WHERE endpoint IS NOT NULL AND hops < $2)
    SELECT ARRAY(SELECT endpoint FROM busy WHERE hops > 0 AND endpoint IS NOT NULL ORDER BY hops)");

#[derive(Default)]
pub struct Leads {
    read_until: Option<Time>,
    round_after: Option<EndpointId>,
}

impl Leads {
    /// Puts on the watch what there is to learn up to this time.
    pub async fn follow(&mut self, database: &Database, until: Time, watch: &mut Watch) -> store::Result<()> {
        // It is taken, so that a span that is too much for one statement is not tried for ever.
        match self.read_until.take().filter(|from| (*from..*from + LONGEST_SPAN).contains(&until)) {
            Some(from) => {
                let mut late = news(database, from - SECOND_LOOK, until - SECOND_LOOK).await?;
                late.retain(|endpoint| !watch.has(*endpoint));
                watch.add_all(late, until);
                watch.add_all(news(database, from, until).await?, until);
                watch.add_all(self.go_round(database, ROUND_PER_SWEEP).await?, until);
            }
            None => {
                self.round_after = None;
                watch.add_all(self.go_round(database, PAGE).await?, until);
                while self.round_after.is_some() {
                    watch.add_all(self.go_round(database, PAGE).await?, until);
                }
            }
        }
        self.read_until = Some(until);
        Ok(())
    }

    async fn go_round(&mut self, database: &Database, count: i32) -> store::Result<Vec<EndpointId>> {
        let page = database.query_one(WITH_WORK, &[&self.round_after.unwrap_or(EndpointId::MIN), &count]).await?;
        self.round_after = page.last().copied().filter(|_| page.len() == count as usize);
        Ok(page)
    }
}

async fn news(database: &Database, from: Time, until: Time) -> store::Result<Vec<EndpointId>> {
    let mut endpoints = database.query_one(FELL_DUE, &[&from, &until]).await?;
    endpoints.extend(database.query_one(EDITED, &[&AuditId::first_at(from), &AuditId::first_at(until)]).await?);
    Ok(endpoints)
}
