//! Removes what is older than `RETENTION`, or than its app's own, and does not go with a partition, in pages small
//! enough that the hot path does not notice.

use std::time::Duration;

use hookhaul_shared::context::Context;
use hookhaul_shared::model::{AppId, AuditId, Ending, EndpointId, EventId, ProbeId, Span, Status, Time};
use hookhaul_shared::sql;
use hookhaul_shared::store::transitions::{self, Removal};
use hookhaul_shared::store::{self, Database, Statement, partitions};
use hookhaul_shared::svix::{KEPT_FOR_HOURS, KEPT_FOR_MINUTES};
use tokio::time::{Instant, sleep};

use crate::chores::Progress;
use crate::metrics::METRICS;
use crate::partitions::{left_to_deletes, width};

const KEYS_KEPT_AT_LEAST: Duration = Duration::from_hours(24);
const SVIX_KEYS_KEPT_FOR: [Duration; 2] = [Duration::from_mins(10), Duration::from_hours(12)];
const PAGE: i64 = 1000;
/// After this long a run stops to show a sign of life, and starts again.
const LONGEST_RUN: Duration = Duration::from_secs(30);

/// A deleted endpoint goes with the last of its history.
const FORGOTTEN_ENDPOINT: &str = "deleted_at < $1
    AND (SELECT endpoint_id FROM work WHERE endpoint_id = endpoints.id LIMIT 1) IS NULL
    AND (SELECT endpoint_id FROM finished WHERE endpoint_id = endpoints.id LIMIT 1) IS NULL";

/// An idempotency key of Svix's API, whose fingerprint stands for how long it is kept.
const BRIEF_KEY: &str = "fingerprint IN (decode(repeat('01', 32), 'hex'), decode(repeat('02', 32), 'hex'))
    AND get_byte(fingerprint, 0) = $1 AND event_id < $2";

/// Deletes a page of the table's rows that are old.
macro_rules! page_of {
    ($table:literal, $is_old:expr) => {
        sql!(
            "DELETE FROM ",
            $table,
            " WHERE ctid = ANY(ARRAY(SELECT ctid FROM ",
            $table,
            " WHERE ",
            $is_old,
            " LIMIT ",
            PAGE,
            " FOR UPDATE SKIP LOCKED))"
        )
    };
}

/// Whether the app has an event with an id from `$1` up to `$2`.
pub const HAS_OLD_EVENTS: &str =
    "(SELECT id FROM events WHERE app_id = apps.id AND id >= $1 AND id < $2 ORDER BY id LIMIT 1) IS NOT NULL";

pub struct Run<'a> {
    database: &'a Database,
    pub cutoff: Time,
    began: Instant,
    page_began: Instant,
}

pub async fn enforce(context: &Context) -> anyhow::Result<Progress> {
    const APPS_WITH_OLD_EVENTS: Statement<AppId> =
        sql!(AppId => "SELECT id FROM apps WHERE ", HAS_OLD_EVENTS, " ORDER BY random()");
    let (database, retention) = (&context.database, context.settings.retention);
    let now = database.now().await?;
    let mut run = Run::new(database, now - retention);

    run.expire_held_work(run.held_endpoints().await?).await?;
    run.remove_small_things(now, now - retention.max(KEYS_KEPT_AT_LEAST), now - context.settings.audit_retention)
        .await?;
    for (start, end) in left_to_deletes(&partitions::list(database).await?, run.cutoff, width(retention)) {
        let span = (EventId::first_at(start), EventId::first_at(end));
        for app in database.query(APPS_WITH_OLD_EVENTS, &[&span.0, &span.1]).await? {
            run.remove_history(app, span).await?;
        }
    }
    Ok(Progress::more_if(run.is_out_of_time()))
}

impl<'a> Run<'a> {
    pub fn new(database: &'a Database, cutoff: Time) -> Self {
        Self { database, cutoff, began: Instant::now(), page_began: Instant::now() }
    }

    pub fn is_out_of_time(&self) -> bool {
        self.began.elapsed() > LONGEST_RUN
    }

    /// Rests twice as long as the last page took, and says whether there is time for another.
    async fn rest(&mut self) -> bool {
        sleep(self.page_began.elapsed().min(Duration::from_secs(1)) * 2).await;
        self.page_began = Instant::now();
        !self.is_out_of_time()
    }

    /// Only what a limit or a switch holds back. Work that waits for a dispatcher is never given up.
    pub async fn held_endpoints(&self) -> store::Result<Vec<EndpointId>> {
        transitions::endpoints_held_since(&self.database.connection().await?, self.cutoff).await
    }

    pub async fn expire_held_work(&mut self, held: Vec<EndpointId>) -> store::Result<()> {
        for endpoint in held {
            while self.rest().await {
                let transaction = self.database.transaction().await?;
                let ending = Ending::held_too_long();
                let ended =
                    transitions::abandon_endpoint_work(&transaction, endpoint, Some(self.cutoff), &ending).await?;
                transaction.commit().await?;
                if ended == 0 {
                    break;
                }
            }
        }
        Ok(())
    }

    pub async fn remove_history(&mut self, app: AppId, span: (EventId, EventId)) -> store::Result<()> {
        self.remove_deliveries(app, span).await?;
        self.remove_events(app, span).await
    }

    async fn remove_deliveries(&mut self, app: AppId, (first, end): (EventId, EventId)) -> store::Result<()> {
        let (after, last) = (first.deliveries().0, end.deliveries().0);
        let mut removal = Removal { app, after, last, finished_before: self.cutoff, statuses: Status::FINISHED };
        while self.rest().await {
            match transitions::remove_finished(&self.database.connection().await?, &mut removal).await?.len() {
                0 => break,
                removed => METRICS.deleted_one_by_one.inc_by(removed as u64),
            }
        }
        Ok(())
    }

    async fn remove_events(&mut self, app: AppId, (mut after, end): (EventId, EventId)) -> store::Result<()> {
        const NEXT_PAGE: Statement<EventId> =
            sql!(EventId => "SELECT id FROM events WHERE app_id = $1 AND id > $2 AND id < $3 ORDER BY id LIMIT $4");
        while self.rest().await {
            let connection = self.database.connection().await?;
            let page = connection.query(NEXT_PAGE, &[&app, &after, &end, &PAGE]).await?;
            let Some(last) = page.last() else { break };
            after = *last;
            METRICS
                .deleted_one_by_one
                .inc_by(transitions::remove_unneeded_events(&connection, app, &page, false).await?);
        }
        Ok(())
    }

    async fn remove_small_things(&mut self, now: Time, keys_before: Time, entries_before: Time) -> store::Result<()> {
        let (keys_before, probes_before) =
            (EventId::first_at(keys_before), ProbeId::first_at(now - Duration::from_mins(1)));
        // A rollup goes once all of the longest span has passed, so that the spans always agree.
        let rollups_before = Span::Day.floor(self.cutoff);
        let cutoff = self.cutoff;
        let [made_up_before, given_before] = SVIX_KEYS_KEPT_FOR.map(|kept_for| EventId::first_at(now - kept_for));
        let (made_up, given) = (i32::from(KEPT_FOR_MINUTES[0]), i32::from(KEPT_FOR_HOURS[0]));
        let old: [(_, store::Parameters); 14] = [
            (page_of!("idempotency_keys", "event_id < $1"), &[&keys_before]),
            (page_of!("probes", "id < $1"), &[&probes_before]),
            (page_of!("sessions", "expires_at < $1"), &[&now]),
            (page_of!("requests", "expires_at < $1"), &[&now]),
            (page_of!("audit_entries", "id < $1"), &[&AuditId::first_at(entries_before)]),
            (page_of!("replays", "completed_at < $1"), &[&cutoff]),
            (page_of!("purges", "completed_at < $1"), &[&cutoff]),
            (page_of!("streams", "event_id < $1"), &[&EventId::first_at(cutoff)]),
            (page_of!("stream_consumers", "moved_at < $1"), &[&cutoff]),
            (page_of!("broadcasts", "completed_at < $1"), &[&cutoff]),
            (page_of!("rollups", "starts_at < $1 AND counts IS NOT NULL"), &[&rollups_before]),
            (page_of!("endpoints", FORGOTTEN_ENDPOINT), &[&cutoff]),
            (page_of!("idempotency_keys", BRIEF_KEY), &[&given, &given_before]),
            (page_of!("idempotency_keys", BRIEF_KEY), &[&made_up, &made_up_before]),
        ];
        for (page, parameters) in old {
            while self.rest().await {
                if self.database.execute(page, parameters).await? < PAGE as u64 {
                    break;
                }
            }
        }
        Ok(())
    }
}
