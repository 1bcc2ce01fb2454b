//! The scheduler: everything that happens because time has passed. Any number may run at once.

mod app_retention;
mod certificates;
mod chores;
mod delays;
mod expunging;
mod gauges;
mod metrics;
mod notices;
mod partitions;
mod purge;
mod rejected;
mod replay;
mod retention;
mod rollup;
mod sweep;
mod vacuum;

use std::time::Duration;

use hookhaul_shared::context::Context;

use crate::app_retention::AppRetention;
use crate::chores::every;
use crate::notices::Mailer;
use crate::sweep::Sweep;

/// Runs until it is told to stop. Each step is a transaction, so there is nothing to drain.
pub async fn run(context: Context) -> anyhow::Result<()> {
    let context = &context;
    let (sweep, mailer) = (Sweep::default(), Mailer::new(&context.settings)?);
    let app_retention = AppRetention::default();
    let retention_pause = (context.settings.retention / 10).clamp(Duration::from_secs(1), Duration::from_secs(30));
    let partitions_pause = partitions::period(context.settings.retention);
    let chores = async {
        tokio::join!(
            every(context, "sweep", Duration::from_secs(2), || sweep.run(context)),
            every(context, "replay", replay::TICK, || replay::advance(context)),
            every(context, "rollup", Duration::from_secs(2), || rollup::fold(context)),
            every(context, "retention", retention_pause, || retention::enforce(context)),
            every(context, "app_retention", Duration::from_secs(2), || app_retention.enforce(context)),
            every(context, "partitions", partitions_pause, || partitions::keep_up(context)),
            every(context, "purge", Duration::from_secs(2), || purge::run(context)),
            every(context, "expunging", Duration::from_secs(1), || expunging::run(context)),
            every(context, "rejected", Duration::from_secs(2), || rejected::run(context)),
            every(context, "notices", Duration::from_secs(1), || mailer.send_due(context)),
            every(context, "certificates", Duration::from_secs(5), || certificates::announce_expiring(context)),
            every(context, "vacuum", Duration::from_millis(500), || vacuum::run(context)),
            every(context, "census", Duration::from_secs(10), || gauges::update(context)),
        )
    };
    tokio::join!(delays::route(context), context.stop.run_until_cancelled(chores));
    Ok(())
}
