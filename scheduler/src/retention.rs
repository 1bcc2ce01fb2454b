//! Removes what is older than `RETENTION`, in pages small enough that the hot path does not notice.

use std::time::Duration;

use hookhaul_shared::context::Context;
use hookhaul_shared::model::{AppId, DeliveryId, Ending, EventId, ProbeId, Span, Status, Time};
use hookhaul_shared::store::transitions::{self, Removal};
use hookhaul_shared::store::{self, Database};
use tokio::time::{Instant, sleep};

use crate::chores::Progress;
use crate::sweep::ENDPOINTS_WITH_WORK;

const KEYS_KEPT_AT_LEAST: Duration = Duration::from_hours(24);
const PAGE: i64 = 1000;
/// After this long a run stops to show a sign of life, and starts again.
const LONGEST_RUN: Duration = Duration::from_secs(30);

struct Run<'a> {
    database: &'a Database,
    cutoff: Time,
    began: Instant,
    page_began: Instant,
}

pub async fn enforce(context: &Context) -> anyhow::Result<Progress> {
    const APPS_WITH_OLD_EVENTS: &str = "
        SELECT id FROM apps WHERE (SELECT id FROM events WHERE app_id = apps.id ORDER BY id LIMIT 1) < $1 ORDER BY random()";
    let (database, retention) = (&context.database, context.settings.retention);
    let now: Time = database.connection().await?.query_one("SELECT now()", &[]).await?.get(0);
    let mut run = Run { database, cutoff: now - retention, began: Instant::now(), page_began: Instant::now() };

    run.expire_held_work().await?;
    run.remove_small_things(now, now - retention.max(KEYS_KEPT_AT_LEAST)).await?;
    let apps = database.connection().await?.query(APPS_WITH_OLD_EVENTS, &[&EventId::first_at(run.cutoff)]).await?;
    for app in apps {
        run.remove_deliveries(app.get(0)).await?;
        run.remove_events(app.get(0)).await?;
    }
    Ok(Progress::more_if(run.began.elapsed() > LONGEST_RUN))
}

impl Run<'_> {
    /// Rests twice as long as the last page took, and says whether there is time for another.
    async fn rest(&mut self) -> bool {
        sleep(self.page_began.elapsed().min(Duration::from_secs(1)) * 2).await;
        self.page_began = Instant::now();
        self.began.elapsed() <= LONGEST_RUN
    }

    /// Only what a limit or a switch holds back. Work that waits for a dispatcher is never given up.
    async fn expire_held_work(&mut self) -> store::Result<()> {
        let sql = format!(
            "{ENDPOINTS_WITH_WORK}
             SELECT endpoint FROM busy
             WHERE (SELECT min(due_at) FROM work WHERE endpoint_id = endpoint) < $1
               AND (SELECT NOT (e.is_active AND a.is_active) OR e.ordered OR e.rate_limit IS NOT NULL OR e.max_concurrency IS NOT NULL
                    FROM endpoints e JOIN apps a ON a.id = e.app_id WHERE e.id = endpoint AND e.deleted_at IS NULL)"
        );
        let endpoints = self.database.connection().await?.query(&sql, &[&self.cutoff]).await?;
        for endpoint in endpoints {
            while self.rest().await {
                let transaction = self.database.transaction().await?;
                let ending = Ending::held_too_long();
                let ended =
                    transitions::abandon_endpoint_work(&transaction, endpoint.get(0), Some(self.cutoff), &ending)
                        .await?;
                transaction.commit().await?;
                if ended == 0 {
                    break;
                }
            }
        }
        Ok(())
    }

    async fn remove_deliveries(&mut self, app: AppId) -> store::Result<()> {
        let mut removal =
            Removal { app, after: DeliveryId::MIN, finished_before: self.cutoff, statuses: Status::FINISHED };
        while self.rest().await {
            if transitions::remove_finished(&self.database.connection().await?, &mut removal).await?.is_empty() {
                break;
            }
        }
        Ok(())
    }

    async fn remove_events(&mut self, app: AppId) -> store::Result<()> {
        const NEXT_PAGE: &str =
            "SELECT ARRAY(SELECT id FROM events WHERE app_id = $1 AND id > $2 AND id < $3 ORDER BY id LIMIT $4)";
        let (mut after, before) = (EventId::MIN, EventId::first_at(self.cutoff));
        while self.rest().await {
            let connection = self.database.connection().await?;
            let page: Vec<EventId> = connection.query_one(NEXT_PAGE, &[&app, &after, &before, &PAGE]).await?.get(0);
            let Some(last) = page.last() else { break };
            after = *last;
            transitions::remove_unneeded_events(&connection, app, &page, false).await?;
        }
        Ok(())
    }

    async fn remove_small_things(&mut self, now: Time, keys_before: Time) -> store::Result<()> {
        let (keys_before, probes_before) =
            (EventId::first_at(keys_before), ProbeId::first_at(now - Duration::from_mins(1)));
        // A rollup goes once all of the longest span has passed, so that the spans always agree.
        let rollups_before = Span::Day.floor(self.cutoff);
        let cutoff = self.cutoff;
        let old: [(&str, &str, store::Parameters); 5] = [
            ("idempotency_keys", "event_id < $1", &[&keys_before]),
            ("probes", "id < $1", &[&probes_before]),
            ("sessions", "expires_at < $1", &[&now]),
            ("replays", "completed_at < $1", &[&cutoff]),
            ("rollups", "starts_at < $1 AND counts IS NOT NULL", &[&rollups_before]),
        ];
        for (table, is_old, parameters) in old {
            let sql = format!(
                "DELETE FROM {table} WHERE ctid = ANY(ARRAY(SELECT ctid FROM {table} WHERE {is_old} LIMIT {PAGE} FOR UPDATE SKIP LOCKED))"
            );
            while self.rest().await {
                if self.database.connection().await?.execute(&sql, parameters).await? < PAGE as u64 {
                    break;
                }
            }
        }
        Ok(())
    }
}
