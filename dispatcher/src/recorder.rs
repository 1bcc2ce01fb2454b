//! Writes outcomes, as many in one transaction as are waiting.

use std::time::Duration;

use futures_util::try_join;
use hookhaul_shared::broker::Ticket;
use hookhaul_shared::context::Context;
use hookhaul_shared::store::transitions::{self, Next, Settlement};
use hookhaul_shared::store::{self, column, health, partitions};
use tokio::sync::mpsc;
use tokio::time::sleep;

use crate::leases::HeldLease;
use crate::metrics::METRICS;
use crate::slots::Slot;

const MOST_AT_ONCE: usize = 1000;
const RETRY_PAUSE: Duration = Duration::from_millis(250);

pub struct Outcome {
    pub lease: HeldLease,
    /// None gives the delivery back unattempted.
    pub settlement: Option<Settlement>,
    /// Where a rate limit counted it.
    pub counted_at: Option<i64>,
    /// How long its endpoint may fail before it is disabled.
    pub disable_after: Duration,
    pub _slot: Option<Slot>,
}

pub async fn record(context: Context, mut outcomes: mpsc::UnboundedReceiver<Outcome>) {
    let mut batch = Vec::new();
    while outcomes.recv_many(&mut batch, MOST_AT_ONCE).await > 0 {
        if write_patiently(&context, &batch).await.is_err() {
            for outcome in batch.chunks(1) {
                if let Err(error) = write_patiently(&context, outcome).await {
                    tracing::error!(delivery_id = %outcome[0].lease.lease.delivery, %error, "cannot record an attempt");
                }
            }
        }
        batch.clear();
    }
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
    let (settled, unsent): (Vec<&Outcome>, Vec<&Outcome>) =
        outcomes.iter().partition(|outcome| outcome.settlement.is_some());
    if !unsent.is_empty() {
        let leases = column(&unsent, |outcome| (outcome.lease.lease, outcome.counted_at));
        transitions::release_unstarted(&context.database.connection().await?, &leases).await?;
        // Only a ticket for all work ends the pause of a lane that has used up its rate.
        context.tickets.send(column(&unsent, |Outcome { lease, counted_at, .. }| {
            if counted_at.is_some() { Ticket::for_all(lease.ticket.endpoint) } else { lease.ticket }
        }));
    }
    if settled.is_empty() {
        return Ok(());
    }

    let transaction = context.database.transaction().await?;
    let (held, now) = transitions::take_leased(&transaction, &column(&settled, |outcome| outcome.lease.lease)).await?;
    let still_ours = settled.iter().filter(|outcome| held.contains(&outcome.lease.lease));
    let news: Vec<(&Settlement, Duration)> =
        still_ours.filter_map(|outcome| Some((outcome.settlement.as_ref()?, outcome.disable_after))).collect();
    let settlements = column(&news, |(settlement, _)| *settlement);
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
