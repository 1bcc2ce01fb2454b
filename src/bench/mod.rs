//! `hookhaul bench`: publishes to an installation, receives what it sends, and counts.

mod apps;
mod options;
mod payload;
mod publish;
mod receiver;
mod report;
mod tally;

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use hookhaul_shared::sealing::random_bytes;
use parking_lot::Mutex;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use self::apps::Apps;
pub use self::options::Options;
use self::options::Via;
use self::publish::Publisher;
use self::report::Report;
use self::tally::Tally;
use crate::exit::Exit;
use crate::{roles, terminal};

/// Each takes 8 bytes of memory.
const MOST_DELIVERIES: u64 = 100_000_000;
const PAUSE: Duration = Duration::from_millis(100);
/// After the last arrival: for the installation to finish what it has in hand, and for a repeat to show.
const LINGER: Duration = Duration::from_secs(1);

pub async fn run(options: Options) -> anyhow::Result<()> {
    let Options { load, receiver, .. } = &options;
    let deliveries = u64::from(load.events) * u64::from(load.endpoints);
    let too_many = Exit::BadInput.because(format!("--events times --endpoints must be {MOST_DELIVERIES} at most"));
    ensure!(deliveries <= MOST_DELIVERIES, too_many);
    // A connection for each endpoint is soon more than the usual limit.
    let _ = rlimit::increase_nofile_limit(u64::MAX);

    let (client, name) = (options.server.client()?, format!("bench-{}", hex::encode(random_bytes::<4>())));
    let tally = Arc::new(Mutex::new(Tally::new(load, receiver.failure_share)));
    let (receiver_url, receiving) = receiver::start(receiver, &name, tally.clone())?;
    let mut receiving = AbortOnDropHandle::new(tokio::spawn(receiving));
    let apps = Apps::named(&client, &name, load)?;
    let publisher = Publisher::connect(&options, &client, &apps.slugs).await?;
    // A wrong address or key fails here, while there is nothing to remove.
    client
        .get::<serde_json::Value>(if load.via == Via::Svix { "/api/v1/app?limit=1" } else { "/keys?limit=1" })
        .await?;

    let stop = roles::stop_on_signal();
    let measured = async {
        apps.create(load, &receiver_url, &stop).await?;
        let measured = tokio::select! {
            biased;
            () = stop.cancelled() => Err(Exit::Interrupted.because("interrupted")),
            failure = &mut receiving => Err(failure?),
            measured = measure(&options, &publisher, &tally, deliveries) => measured,
        };
        publisher.until_taken().await;
        sleep(receiver.receiver_delay + LINGER).await;
        measured
    };
    let measured = measured.await;
    let removed = apps.remove().await;
    if removed.is_err() {
        terminal::note(format!("warning: apps whose slugs start with {name} may be left; delete them"));
    }
    measured?;

    let report = Report::new(load, &tally.lock());
    report.print(options.json)?;
    removed?;
    let Report { lost, refused, .. } = report;
    let shortfall = Exit::Undelivered.because(format!("deliveries lost: {lost}; events refused: {refused}"));
    ensure!(lost == 0 && refused == 0, shortfall);
    Ok(())
}

async fn measure(
    options: &Options,
    publisher: &Arc<Publisher>,
    tally: &Arc<Mutex<Tally>>,
    deliveries: u64,
) -> anyhow::Result<()> {
    let bar = terminal::progress("Delivering", Some(deliveries));
    let show_progress = async {
        loop {
            bar.set_position(tally.lock().arrived);
            sleep(PAUSE).await;
        }
    };
    let is_waiting =
        |tally: &Tally| tally.awaited > 0 && tally.last_heard.max(tally.last_accepted).elapsed() < options.patience;
    let publish_and_wait = async {
        publisher.publish_all(&options.load, tally).await?;
        while is_waiting(&tally.lock()) {
            sleep(PAUSE).await;
        }
        Ok(())
    };
    tokio::select! {
        done = publish_and_wait => done,
        never = show_progress => never,
    }
}
