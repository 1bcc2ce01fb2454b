//! Sends a ticket for work that has been claimable for too long. That alone mends a crash between
//! commit and publish, a lapsed lease, a purged queue and a wiped broker.
//!
//! It looks only at endpoints on its `watch`, so work that is held, or not yet due, costs nothing. An
//! endpoint gets there through the `leads`, and stays for as long as it has work that could start.

mod leads;
mod watch;

use std::time::Duration;

use hookhaul_shared::broker::{Link, Ticket};
use hookhaul_shared::context::Context;
use hookhaul_shared::model::{EndpointId, Time};
use hookhaul_shared::store::Statement;
use hookhaul_shared::{row, sql};
use tokio::sync::Mutex;

use self::leads::Leads;
use self::watch::Watch;
use crate::chores::Progress;
use crate::metrics::METRICS;

/// With the lease and the sweep's period, this is how long a dead dispatcher's work can wait.
const OVERDUE: Duration = Duration::from_secs(5);
const PAGE: usize = 2000;

/// Those of the endpoints that have due work, and are not held until something else happens.
///
/// A backlog behind a limit, a failing receiver or a busy lane gets a ticket too, but is no sign that
/// one was lost. Leases sit on an endpoint's oldest rows, so a look at those tells if anybody is on it.
const EXAMINE: Statement<Busy> = sql!(Busy => "
    SELECT endpoint AS id, hold.until AS held_until, overdue.due_at, overdue.claimable_since,
           overdue.due_at IS NOT NULL AND e.failure_count = 0 AND NOT e.has_limits
           AND NOT (SELECT coalesce(bool_or(lease_until >= now()), false) FROM (
               SELECT lease_until FROM work WHERE endpoint_id = endpoint ORDER BY due_at LIMIT 256) AS head) AS stranded
    FROM unnest($1::uuid[]) AS endpoint
    CROSS JOIN LATERAL (
        SELECT work, due_at FROM work WHERE endpoint_id = endpoint AND due_at <= now() ORDER BY due_at, id LIMIT 1) AS oldest
    CROSS JOIN LATERAL (
        SELECT failure_count, has_limits, spec FROM endpoint_states
        WHERE id = endpoint AND oldest.due_at IS NOT NULL AND sendable LIMIT 1) AS e
    CROSS JOIN LATERAL (SELECT CASE WHEN has_limits THEN held_until(spec, oldest.work) END AS until OFFSET 0) AS hold
    LEFT JOIN LATERAL (
        SELECT due_at, greatest(due_at, lease_until) AS claimable_since FROM work
        WHERE coalesce(hold.until < $2, true) AND endpoint_id = endpoint AND due_at >= oldest.due_at AND due_at < $2
          AND (lease IS NULL OR lease_until < $2)
        ORDER BY due_at LIMIT 1) AS overdue ON true
    WHERE hold.until IS DISTINCT FROM 'infinity'");

row! {
    struct Busy {
        id: EndpointId,
        held_until: Option<Time>,
        /// Of its first overdue delivery, if it has one.
        due_at: Option<Time>,
        claimable_since: Option<Time>,
        stranded: bool,
    }
}

#[derive(Default)]
pub struct Sweep(Mutex<Memory>);

#[derive(Default)]
struct Memory {
    link: Option<Link>,
    leads: Leads,
    watch: Watch,
}

impl Sweep {
    pub async fn run(&self, context: &Context) -> anyhow::Result<Progress> {
        let Memory { link, leads, watch } = &mut *self.0.lock().await;
        let now = context.database.now().await?;
        leads.follow(&context.database, now - OVERDUE, watch).await?;

        let mut overdue = Vec::new();
        for page in watch.due(now).chunks(PAGE) {
            let busy = context.database.query(EXAMINE, &[&page, &(now - OVERDUE)]).await?;
            page.iter().for_each(|endpoint| watch.remove(*endpoint));
            for work in busy {
                watch.add(work.id, work.held_until.map_or(now, |until| until + OVERDUE));
                overdue.extend(work.due_at.map(|due_at| (Ticket { endpoint: work.id, due_at }, work)));
            }
        }
        let stranded = overdue.iter().filter(|(_, work)| work.stranded);
        let ages: Vec<i64> =
            stranded.filter_map(|(_, work)| Some((now - work.claimable_since?).num_seconds())).collect();
        METRICS.oldest_due_age.set(ages.iter().copied().max().unwrap_or_default());

        // With no dispatcher to take them, tickets would only pile up.
        if !overdue.is_empty() && dispatchers_are_listening(context, link).await? {
            context.tickets.send(overdue.iter().map(|(ticket, _)| *ticket));
            METRICS.sweep_found.inc_by(ages.len() as u64);
            if !ages.is_empty() {
                tracing::info!(endpoints = ages.len(), "the sweep found work without a ticket");
            }
        }
        Ok(Progress::Done)
    }
}

async fn dispatchers_are_listening(context: &Context, kept: &mut Option<Link>) -> anyhow::Result<bool> {
    let link = match kept.take().filter(Link::is_open) {
        Some(link) => link,
        None => context.broker.connect("sweep").await?,
    };
    let queue = link.inspect(&context.broker.topology.deliveries).await?;
    *kept = Some(link);
    Ok(queue.consumer_count() > 0)
}
