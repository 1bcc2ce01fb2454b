//! Writes outcomes, as many in one transaction as are waiting.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::try_join;
use hookhaul_shared::broker::Ticket;
use hookhaul_shared::context::Context;
use hookhaul_shared::store::transitions::{self, Lease, Next, Settlement};
use hookhaul_shared::store::{self, health, partitions};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout_at};

use crate::leases::HeldLease;
use crate::metrics::METRICS;
use crate::slots::{LaneSlot, Slot};

const MOST_AT_ONCE: usize = 1000;
/// Under load, how far apart transactions start, since each costs as much as dozens of outcomes.
const GATHER_FOR: Duration = Duration::from_millis(25);
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// Of one request.
pub struct Outcome {
    pub parts: Vec<Part>,
    /// Where a rate limit counted it.
    pub counted_at: Option<i64>,
    /// How long its endpoint may fail before it is disabled.
    pub disable_after: Duration,
    /// Whether its endpoint's next delivery may be waiting for it to be recorded.
    pub is_awaited: bool,
    pub _slot: Option<Slot>,
    pub _lane_slot: Option<Box<LaneSlot>>,
}

pub struct Part {
    pub lease: HeldLease,
    /// None gives the delivery back unattempted.
    pub settlement: Option<Settlement>,
}

impl Outcome {
    fn settlements(&self, held: &HashSet<Lease>) -> impl Iterator<Item = &Settlement> {
        self.parts.iter().filter(|part| held.contains(&part.lease.lease)).filter_map(|part| part.settlement.as_ref())
    }

    /// A request counts once for its endpoint's health, by its answer if it had one.
    fn news(&self, held: &HashSet<Lease>) -> Option<(&Settlement, Duration)> {
        let telling = self.settlements(held).max_by_key(|it| it.attempt.as_ref().map(|attempt| attempt.http_status));
        Some((telling?, self.disable_after))
    }
}

/// An outcome keeps one of the `slots` until it is written.
pub async fn record(context: Context, mut outcomes: mpsc::UnboundedReceiver<Outcome>, slots: usize) {
    let (mut batch, mut gather_until) = (Vec::new(), None);
    while outcomes.recv_many(&mut batch, MOST_AT_ONCE).await > 0 {
        if let Some(deadline) = gather_until {
            let _ = timeout_at(deadline, gather(&mut outcomes, &mut batch, MOST_AT_ONCE.min(slots / 8))).await;
        }
        let began = Instant::now();
        if write_patiently(&context, &batch).await.is_err() {
            for outcome in batch.chunks(1) {
                if let Err(error) = write_patiently(&context, outcome).await {
                    let delivery_id = outcome[0].parts.first().map(|part| part.lease.lease.delivery.to_string());
                    tracing::error!(delivery_id, %error, "cannot record an attempt");
                }
            }
        }
        batch.clear();
        gather_until = (!outcomes.is_empty()).then_some(began + GATHER_FOR);
    }
}

async fn gather(outcomes: &mut mpsc::UnboundedReceiver<Outcome>, batch: &mut Vec<Outcome>, enough: usize) {
    while batch.len() < enough
        && !batch.iter().any(|outcome| outcome.is_awaited)
        && outcomes.recv_many(batch, enough - batch.len()).await > 0
    {}
}

/// An answer that is forgotten is a repeated send, so this outwaits any outage.
async fn write_patiently(context: &Context, outcomes: &[Outcome]) -> store::Result<()> {
    loop {
        match write(context, outcomes).await {
            Err(error) if !error.is_permanent() => tracing::warn!(%error, "cannot record attempts yet"),
            Err(error) if partitions::lift_fences(&context.database, &error).await => continue,
            done => return done,
        }
        sleep(RETRY_PAUSE).await;
        context.database.until_up().await;
    }
}

async fn write(context: &Context, outcomes: &[Outcome]) -> store::Result<()> {
    give_back_unsent(context, outcomes).await?;
    let parts = outcomes.iter().flat_map(|outcome| &outcome.parts);
    let settled: Vec<Lease> = parts.filter(|part| part.settlement.is_some()).map(|part| part.lease.lease).collect();
    if settled.is_empty() {
        return Ok(());
    }

    let transaction = context.database.transaction().await?;
    let (held, now) = transitions::take_leased(&transaction, &settled).await?;
    let news: Vec<(&Settlement, Duration)> = outcomes.iter().filter_map(|outcome| outcome.news(&held)).collect();
    let settlements: Vec<&Settlement> = outcomes.iter().flat_map(|outcome| outcome.settlements(&held)).collect();
    try_join!(
        health::update(&transaction, &context.settings, &news, now),
        transitions::settle(&transaction, &settlements, context.settings.keep_answers)
    )?;
    transaction.commit().await?;

    METRICS.leases_lost.inc_by((settled.len() - settlements.len()) as u64);
    for Settlement { delivery, next, .. } in settlements {
        if let Next::RetryIn(wait) = *next {
            context.tickets.send_after(wait, Ticket { endpoint: delivery.endpoint_id, due_at: now + wait });
        }
    }
    Ok(())
}

async fn give_back_unsent(context: &Context, outcomes: &[Outcome]) -> store::Result<()> {
    let (mut leases, mut tickets) = (Vec::new(), Vec::new());
    for Outcome { parts, counted_at, .. } in outcomes {
        let mut counted_at = *counted_at;
        for Part { lease, .. } in parts.iter().filter(|part| part.settlement.is_none()) {
            // Only a ticket for all work ends the pause of a lane that has used up its rate.
            tickets.push(if counted_at.is_some() { Ticket::for_all(lease.ticket.endpoint) } else { lease.ticket });
            leases.push((lease.lease, counted_at.take()));
        }
    }
    if !leases.is_empty() {
        transitions::release_unstarted(&context.database.connection().await?, &leases).await?;
        context.tickets.send(tickets);
    }
    Ok(())
}
