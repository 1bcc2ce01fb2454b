//! The dispatcher: claims due deliveries, signs and sends them, and records what happened.
//!
//! ```text
//! inbox ─tickets─▶ lanes ─grants─▶ claiming ─leases─▶ attempt ─outcomes─▶ recorder
//!                    ▲                                   │                   │
//!                    └───────────── free slots ──────────┴───────────────────┘
//! ```
//!
//! Each module imports only those before it in this order: `metrics`, `sinks`, `sending`, `target`, `slots`,
//! `leases`, `claiming`, `recorder`, `attempt`, `lanes`, `probe`, `inbox`.

mod attempt;
mod claiming;
mod inbox;
mod lanes;
mod leases;
mod metrics;
mod probe;
mod recorder;
mod sending;
mod sinks;
mod slots;
mod spans;
mod target;

use std::pin::pin;
use std::sync::Arc;

use anyhow::{Context as _, anyhow};
use futures_util::FutureExt;
use hookhaul_shared::context::Context;
use tokio::sync::mpsc;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use crate::attempt::Attempter;
use crate::claiming::Claimer;
use crate::lanes::Lanes;
use crate::leases::Leases;
use crate::probe::Probes;
use crate::sending::Sender;

/// Runs until it is told to stop and what was in flight is recorded, or until a part of it fails.
pub async fn run(context: Context) -> anyhow::Result<()> {
    let slots = slots_within_file_limit(context.settings.dispatch_slots)?;
    metrics::METRICS.slots.set(slots as i64);
    // Bounded by the slots, since an outcome keeps its slot until it is recorded.
    let (outcomes, to_record) = mpsc::unbounded_channel();
    let (tickets, to_serve) = mpsc::channel(16);
    context.tickets.announce_also_to(&tickets);
    let sender = Arc::new(Sender::new(context.settings.clone(), slots)?);
    let leases = Leases::default();

    let claimer = Claimer::new(context.clone(), leases.clone());
    // `outcomes` itself stays here, so that the recorder outlives the lanes.
    let attempter =
        Attempter { settings: context.settings.clone(), sender: sender.clone(), outcomes: outcomes.clone() };
    let mut lanes =
        AbortOnDropHandle::new(tokio::spawn(Lanes::new(context.clone(), claimer, attempter, slots).run(to_serve)));
    let inbox = inbox::consume(&context, Probes::new(context.clone(), sender.clone()), tickets);

    let drained = async { tokio::try_join!(inbox.map(Ok), async { (&mut lanes).await? }) };
    let out_of_time = async {
        context.stop.cancelled().await;
        sleep(context.settings.shutdown_grace).await;
    };
    // Kept past the `select!`, to record what is answered while the rest is given back.
    let mut recording = pin!(vital("the recorder", recorder::record(context.clone(), to_record, slots)));
    tokio::select! {
        drained = drained => drained.map(drop).context("the lanes failed"),
        error = &mut recording => Err(error),
        error = vital("the renewal of leases", leases::keep_alive(context.clone(), leases.clone())) => Err(error),
        error = vital("the closing of idle connections", sender.close_idle_connections()) => Err(error),
        () = out_of_time => Ok(leases::give_all_back(&context, &leases).await?),
    }
}

/// Runs a task that should never end. Without it the process would look healthy and do nothing.
async fn vital(name: &str, task: impl Future<Output = ()> + Send + 'static) -> anyhow::Error {
    match AbortOnDropHandle::new(tokio::spawn(task)).await {
        Ok(()) => anyhow!("{name} ended"),
        Err(panic) => anyhow!(panic).context(format!("{name} failed")),
    }
}

/// A slot can mean two sockets, one busy and one idle, and the rest of the process needs some too.
fn slots_within_file_limit(wanted: usize) -> anyhow::Result<usize> {
    const FILES_PER_SLOT: usize = 3;
    const OTHER_FILES: usize = 64;
    let limit = rlimit::increase_nofile_limit(1 << 20)? as usize;
    let (needed, possible) =
        (wanted * FILES_PER_SLOT + OTHER_FILES, limit.saturating_sub(OTHER_FILES) / FILES_PER_SLOT);
    let shortfall =
        format!("the open-file limit (ulimit -n) is {limit}, and HOOKHAUL_DISPATCH_SLOTS={wanted} needs {needed}");
    anyhow::ensure!(possible >= 16, shortfall);
    if possible < wanted {
        tracing::warn!("{shortfall}; using {possible} slots");
    }
    Ok(wanted.min(possible))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_vital_task_that_ends_or_panics_is_an_error() {
        assert_eq!(vital("it", async {}).await.to_string(), "it ended");
        assert_eq!(vital("it", async { panic!("on purpose") }).await.to_string(), "it failed");
    }
}
