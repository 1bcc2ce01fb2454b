//! The dispatcher: claims due deliveries, signs and sends them, and records what happened.
//!
//! ```text
//! inbox ─tickets─▶ lanes ─grants─▶ claiming ─leases─▶ attempt ─outcomes─▶ recorder
//!                    ▲                                   │                   │
//!                    └───────────── free slots ──────────┴───────────────────┘
//! ```

mod attempt;
mod claiming;
mod health;
mod inbox;
mod lanes;
mod leases;
mod metrics;
mod outbound;
mod probe;
mod recorder;
mod sender;
mod target;

use std::sync::Arc;
use std::time::Duration;

use hookhaul_shared::context::Context;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use crate::lanes::Lanes;
use crate::leases::Leases;
use crate::recorder::Outcome;
use crate::sender::Sender;

/// What the dispatcher's tasks share.
struct Dispatcher {
    context: Context,
    sender: Sender,
    leases: Leases,
    outcomes: mpsc::UnboundedSender<Outcome>,
    /// What the last claim under a limit took, which the next must leave time for.
    limited_claim_time: Mutex<Duration>,
}

/// Runs until it is told to stop and what was in flight is recorded.
pub async fn run(context: Context) -> anyhow::Result<()> {
    let slots = slots_within_file_limit(context.settings.dispatch_slots)?;
    metrics::METRICS.slots.set(slots as i64);
    // Bounded by the slots, since an outcome keeps its slot until it is recorded.
    let (outcomes, to_record) = mpsc::unbounded_channel();
    let sender = Sender::new(context.settings.clone(), slots)?;
    let dispatcher = Arc::new(Dispatcher {
        context: context.clone(),
        sender,
        leases: Leases::default(),
        outcomes,
        limited_claim_time: Mutex::default(),
    });

    let (tickets, to_serve) = mpsc::channel(16);
    let _helpers = [
        tokio::spawn(recorder::record(dispatcher.clone(), to_record)),
        tokio::spawn(leases::keep_alive(dispatcher.clone())),
        tokio::spawn(dispatcher.sender.client.close_idle_connections()),
    ]
    .map(AbortOnDropHandle::new);
    let lanes = AbortOnDropHandle::new(tokio::spawn(Lanes::new(dispatcher.clone(), slots).run(to_serve)));

    let drained = async { tokio::join!(inbox::consume(&dispatcher, tickets), lanes).1 };
    let out_of_time = async {
        context.stop.cancelled().await;
        sleep(context.settings.shutdown_grace).await;
    };
    tokio::select! {
        drained = drained => drained?,
        () = out_of_time => Ok(leases::give_all_back(&dispatcher).await?),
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
