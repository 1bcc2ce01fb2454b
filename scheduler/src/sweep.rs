//! Sends a ticket for work that has been claimable for too long. That alone mends a crash between
//! commit and publish, a lapsed lease, a purged queue and a wiped broker.

use std::time::Duration;

use hookhaul_shared::broker::{Link, Ticket};
use hookhaul_shared::context::Context;
use hookhaul_shared::model::{EndpointId, Time};
use hookhaul_shared::store::Statement;
use hookhaul_shared::{row, sql};
use tokio::sync::Mutex;

use crate::chores::Progress;
use crate::metrics::METRICS;

/// With the lease and the sweep's period, this is how long a dead dispatcher's work can wait.
const OVERDUE: Duration = Duration::from_secs(5);

/// Lists the endpoints with unfinished work by hopping along the index, one probe for each.
pub const ENDPOINTS_WITH_WORK: &str = "
    WITH RECURSIVE busy (endpoint) AS (
        (SELECT endpoint_id FROM work WHERE endpoint_id IS NOT NULL ORDER BY endpoint_id LIMIT 1)
        UNION ALL
        SELECT (SELECT endpoint_id FROM work WHERE endpoint_id > endpoint ORDER BY endpoint_id LIMIT 1)
        FROM busy WHERE endpoint IS NOT NULL)";

/// A backlog behind a limit, a failing receiver or a busy lane gets a ticket too, but is no sign that
/// one was lost. Leases sit on an endpoint's oldest rows, so a look at those tells if anybody is on it.
const OVERDUE_ENDPOINTS: Statement<Overdue> = sql!(Overdue => ENDPOINTS_WITH_WORK, "
    SELECT e.id, oldest.due_at, oldest.claimable_since, now(),
           e.failure_count = 0 AND NOT e.has_limits
           AND NOT (SELECT coalesce(bool_or(lease_until >= now()), false) FROM (
               SELECT lease_until FROM work WHERE endpoint_id = e.id ORDER BY due_at LIMIT 256) AS head) AS stranded
    FROM busy
    CROSS JOIN LATERAL (
        SELECT due_at, greatest(due_at, lease_until) AS claimable_since FROM work
        WHERE endpoint_id = endpoint AND due_at < now() - make_interval(secs => $1)
          AND (lease IS NULL OR lease_until < now() - make_interval(secs => $1))
        ORDER BY due_at LIMIT 1) AS oldest
    CROSS JOIN LATERAL (SELECT id, failure_count, has_limits FROM endpoint_states WHERE id = endpoint AND sendable LIMIT 1) AS e");

row! {
    struct Overdue {
        id: EndpointId,
        due_at: Time,
        claimable_since: Time,
        now: Time,
        stranded: bool,
    }
}

#[derive(Default)]
pub struct Sweep {
    link: Mutex<Option<Link>>,
}

impl Sweep {
    pub async fn run(&self, context: &Context) -> anyhow::Result<Progress> {
        let overdue = context.database.query(OVERDUE_ENDPOINTS, &[&OVERDUE.as_secs_f64()]).await?;
        let stranded: Vec<&Overdue> = overdue.iter().filter(|work| work.stranded).collect();
        let ages = stranded.iter().map(|work| work.now - work.claimable_since);
        METRICS.oldest_due_age.set(ages.max().unwrap_or_default().num_seconds());

        // With no dispatcher to take them, tickets would only pile up.
        if !overdue.is_empty() && self.dispatchers_are_listening(context).await? {
            context.tickets.send(overdue.iter().map(|work| Ticket { endpoint: work.id, due_at: work.due_at }));
            METRICS.sweep_found.inc_by(stranded.len() as u64);
            if !stranded.is_empty() {
                tracing::info!(endpoints = stranded.len(), "the sweep found work without a ticket");
            }
        }
        Ok(Progress::Done)
    }

    async fn dispatchers_are_listening(&self, context: &Context) -> anyhow::Result<bool> {
        let mut kept = self.link.lock().await;
        let link = match kept.take().filter(Link::is_open) {
            Some(link) => link,
            None => context.broker.connect("sweep").await?,
        };
        let queue = link.inspect(&context.broker.topology.deliveries).await?;
        *kept = Some(link);
        Ok(queue.consumer_count() > 0)
    }
}
