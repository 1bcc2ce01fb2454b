//! The leases that live tasks hold. A lease is renewed only while its guard exists, so the work of a
//! task that died is taken up by another claim.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use hookhaul_shared::broker::Ticket;
use hookhaul_shared::context::Context;
use hookhaul_shared::store;
use hookhaul_shared::store::transitions::{self, LEASE, Lease};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

/// Several renewals in a row can fail before a lease lapses.
const RENEW_EVERY: Duration = Duration::from_secs(LEASE.as_secs() / 5);

#[derive(Clone, Default)]
pub struct Leases(Arc<Mutex<HashMap<Lease, (Instant, Ticket)>>>);

pub struct HeldLease {
    pub lease: Lease,
    /// What to send if the delivery is given back.
    pub ticket: Ticket,
    leases: Leases,
}

impl Leases {
    pub fn hold(&self, lease: Lease, ticket: Ticket, since: Instant) -> HeldLease {
        self.0.lock().insert(lease, (since, ticket));
        HeldLease { lease, ticket, leases: self.clone() }
    }

    /// Oldest first.
    fn held_for(&self, age: Duration) -> (Vec<Lease>, Vec<Ticket>) {
        let now = Instant::now();
        let held = self.0.lock();
        let mut old: Vec<_> = held.iter().filter(|(_, (since, _))| now - *since >= age).collect();
        old.sort_by_key(|(_, (since, _))| *since);
        old.into_iter().map(|(lease, (_, ticket))| (*lease, *ticket)).unzip()
    }
}

impl Drop for HeldLease {
    fn drop(&mut self) {
        self.leases.0.lock().remove(&self.lease);
    }
}

pub async fn keep_alive(context: Context, held: Leases) {
    loop {
        sleep(RENEW_EVERY).await;
        let (leases, _) = held.held_for(RENEW_EVERY / 2);
        if leases.is_empty() {
            continue;
        }
        let renewal = async { transitions::renew(&context.database.express_connection().await?, &leases).await };
        if let Err(error) = renewal.await {
            tracing::warn!(%error, "cannot renew leases");
        }
    }
}

/// For when the time to drain is up.
pub async fn give_all_back(context: &Context, held: &Leases) -> store::Result<()> {
    let (leases, tickets) = held.held_for(Duration::ZERO);
    tracing::warn!(deliveries = leases.len(), "HOOKHAUL_SHUTDOWN_GRACE is over; giving back what is in flight");
    transitions::release(&context.database.express_connection().await?, &leases).await?;
    context.tickets.send(tickets);
    Ok(())
}
