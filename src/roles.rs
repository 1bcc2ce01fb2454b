//! Starts the roles of a process, and stops them in order.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail};
use hookhaul_ingest::Ingest;
use hookhaul_shared::broker::{Broker, Purpose, Tickets};
use hookhaul_shared::context::Context;
use hookhaul_shared::settings::Settings;
use hookhaul_shared::store::{Database, StoreError, format, migrations, reseal};
use hookhaul_shared::telemetry::{self, Readiness, traces};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

/// How long readiness waits for a first word from the broker, so that the queues exist by then if it is up.
const WAIT_FOR_BROKER: Duration = Duration::from_secs(5);
/// For giving back leases and sending the last tickets. The sweep makes up for either.
const LAST_WORDS: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy)]
pub struct Roles {
    pub ingest: bool,
    pub dispatcher: bool,
    pub scheduler: bool,
}

impl Roles {
    pub const ALL: Self = Self { ingest: true, dispatcher: true, scheduler: true };
    pub const NONE: Self = Self { ingest: false, dispatcher: false, scheduler: false };
}

pub fn stop_on_signal() -> CancellationToken {
    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, stop) = (signal(kind).expect("these signals can be caught"), stop.clone());
        tokio::spawn(async move { signals.recv().await.map(|()| stop.cancel()) });
    }
    stop
}

/// Returns once `stop` is cancelled and the roles have drained, or when one of them fails.
pub async fn run(settings: Settings, roles: Roles, stop: CancellationToken) -> anyhow::Result<()> {
    traces::start();
    let mut database = Database::new(&settings.database, settings.database_pool_size)?;
    if let Some(standby) = settings.database_for_reading.as_ref().filter(|_| roles.ingest) {
        database = database.with_standby(standby)?;
    }
    let context = Context {
        database,
        broker: Broker::new(&settings),
        tickets: Tickets::default(),
        settings: Arc::new(settings),
        stop,
    };
    let started = CancellationToken::new();
    let readiness = Readiness { context: context.clone(), started: started.clone(), needs_broker: !roles.ingest };
    let probes = telemetry::bind("metrics", "METRICS_LISTEN", context.settings.metrics_listen)?;
    let probes = AbortOnDropHandle::new(tokio::spawn(telemetry::serve_probes(probes, readiness)));
    let watching = AbortOnDropHandle::new(tokio::spawn(context.database.clone().watch()));
    let drained = CancellationToken::new();
    let mut publishing = AbortOnDropHandle::new(tokio::spawn(publish_tickets(context.clone(), drained.clone())));

    let Some(mut running) = context.stop.run_until_cancelled(start(&context, roles)).await.transpose()? else {
        return Ok(());
    };
    let announce = async {
        let _ = timeout(WAIT_FOR_BROKER, context.broker.until_tried()).await;
        started.cancel();
        tracing::info!(version = hookhaul_shared::VERSION, "started");
        context.stop.cancelled().await;
        tracing::info!("stopping");
        sleep(context.settings.shutdown_grace + LAST_WORDS).await;
    };
    let finish = async {
        while let Some(role) = running.join_next().await {
            role??;
        }
        anyhow::Ok(())
    };
    tokio::select! {
        finished = finish => finished?,
        // Without any one of these the process would look healthy and not be.
        outgrown = format::follow(context.database.clone()) => outgrown?,
        ended = probes => bail!("the probes ended: {ended:?}"),
        ended = watching => bail!("the watch on PostgreSQL ended: {ended:?}"),
        ended = &mut publishing => bail!("the publishing of tickets ended: {ended:?}"),
        () = announce => tracing::warn!("HOOKHAUL_SHUTDOWN_GRACE is over; stopping with work unfinished"),
    }
    drained.cancel();
    let _ = tokio::join!(timeout(LAST_WORDS, publishing), traces::finish(LAST_WORDS));
    tracing::info!("stopped");
    Ok(())
}

async fn publish_tickets(context: Context, drained: CancellationToken) {
    context.tickets.publish(&context.broker, &drained).await;
}

async fn start(context: &Context, roles: Roles) -> anyhow::Result<JoinSet<anyhow::Result<()>>> {
    prepare_database(context).await?;
    let mut running = JoinSet::new();
    if roles.ingest {
        context.broker.expect(Purpose::Intake);
        running.spawn(Ingest::start(context.clone()).await?.run());
    }
    if roles.dispatcher {
        context.broker.expect(Purpose::Deliveries);
        running.spawn(hookhaul_dispatcher::run(context.clone()));
    }
    if roles.scheduler {
        context.broker.expect(Purpose::Failures);
        running.spawn(hookhaul_scheduler::run(context.clone()));
    }
    Ok(running)
}

/// Waits for the server, and waits again if it goes away in the middle.
async fn prepare_database(context: &Context) -> anyhow::Result<()> {
    let Context { database, settings, .. } = context;
    loop {
        database.until_up().await;
        let prepared = async {
            migrations::migrate(&settings.database).await?;
            format::is_finished(database).await?;
            reseal::check_keys(database, &settings.sealer).await.context("cannot start")
        };
        let prepared = tokio::select! {
            prepared = prepared => prepared,
            // A migration has no deadline, so it would wait for a frozen primary for good.
            () = database.until_failover() => continue,
        };
        match prepared {
            Err(error) if StoreError::is_outage(&error) => {
                tracing::warn!(error = format!("{error:#}"), "waiting for PostgreSQL")
            }
            prepared => return prepared,
        }
        sleep(Duration::from_millis(500)).await;
    }
}
