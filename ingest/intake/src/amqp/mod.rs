//! Events from the ingest queue. A message is acknowledged as soon as its event is committed, or the
//! broker has confirmed it into the rejected queue, whatever befalls the others. While the fault is
//! ours, as when the database is down, it stays unacknowledged.

mod read;
mod refusals;

use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use hookhaul_shared::broker::amqp::Delivery;
use hookhaul_shared::broker::{Link, Purpose};
use hookhaul_shared::error::{Code, Error, Result};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use self::read::read;
use self::refusals::Refusals;
use crate::intake::Intake;
use crate::metrics::{METRICS, Source};

/// Our memory is bounded by the connection. This bounds what the broker holds ready for us, which it
/// counts in messages, so the count follows from the largest payload.
const PREFETCH_BYTES: usize = 256 << 20;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

pub async fn consume(intake: &Intake) {
    intake.broker.supervise(Purpose::Intake, &intake.stop, |link| consume_on(intake, link)).await;
}

async fn consume_on(intake: &Intake, link: Link) -> anyhow::Result<()> {
    let session = Session { intake, refusals: Refusals::new(intake), leaving: intake.stop.child_token() };
    let ended = session.run(&link).await;
    link.close().await;
    ended
}

/// What to tell the broker of a message.
enum Settlement {
    Ack,
    /// We cannot put it in the rejected queue, so the broker is to.
    DeadLetter,
    /// Nothing: it goes back when the connection ends.
    GiveBack,
}

struct Session<'a> {
    intake: &'a Intake,
    refusals: Refusals<'a>,
    /// Cancelled when no more is to be taken or waited for.
    leaving: CancellationToken,
}

impl Session<'_> {
    async fn run(&self, link: &Link) -> anyhow::Result<()> {
        let intake = self.intake;
        // Each delivery counts against a message's limit, so none is taken that cannot be committed.
        if self.leaving.run_until_cancelled(intake.database.until_up()).await.is_none() {
            return Ok(());
        }
        let prefetch = (PREFETCH_BYTES / intake.settings.max_payload_bytes).clamp(32, 512);
        let mut consumer = link.consume(&intake.broker.topology.ingest, prefetch as u16).await?;
        let (mut under_way, mut ended) = (FuturesUnordered::new(), Ok(()));
        loop {
            let is_taking = !self.leaving.is_cancelled();
            tokio::select! {
                biased;
                Some(first) = under_way.next() => {
                    let ready = std::iter::from_fn(|| under_way.next().now_or_never().flatten());
                    let mut done = Vec::new();
                    for (tag, settlement) in [first].into_iter().chain(ready) {
                        match settlement {
                            Settlement::Ack => done.push(tag),
                            Settlement::DeadLetter => consumer.dead_letter(tag)?,
                            Settlement::GiveBack => {}
                        }
                    }
                    consumer.ack(done)?;
                }
                () = self.leaving.cancelled(), if is_taking => {}
                batch = consumer.batch(), if is_taking => match batch {
                    Ok(batch) => under_way.extend(batch.into_iter().map(|message| self.settle(message))),
                    // Only the consumer has ended, so what is under way can still be acknowledged.
                    Err(error) if link.is_open() => {
                        ended = Err(error.into());
                        self.leaving.cancel();
                    }
                    Err(error) => return Err(error.into()),
                },
                else => return ended,
            }
        }
    }

    async fn settle(&self, message: Delivery) -> (u64, Settlement) {
        let arrived = Instant::now();
        let refusal = match read(&self.intake.settings, &message) {
            Ok((address, offer)) => {
                let offers = [offer];
                match self.patiently(|| self.intake.accept(address, &offers)).await {
                    Some(Ok(_)) => return (message.tag, Settlement::Ack),
                    Some(Err(refusal)) => refusal,
                    None => return (message.tag, Settlement::GiveBack),
                }
            }
            Err(refusal) => refusal,
        };
        METRICS.count_refused(Source::Amqp, &refusal);
        let routing_key = String::from_utf8_lossy(&message.routing_key);
        tracing::warn!(%routing_key, code = %refusal.code, field = refusal.field, "rejected a message");
        let settlement = match self.patiently(|| self.refusals.set_aside(&message, &refusal, arrived)).await {
            Some(Ok(true)) => Settlement::Ack,
            Some(_) => Settlement::DeadLetter,
            None => Settlement::GiveBack,
        };
        (message.tag, settlement)
    }

    /// Tries for as long as the fault is ours. Gives none if the session ends first.
    async fn patiently<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn() -> F) -> Option<Result<T>> {
        let mut pause = FIRST_PAUSE;
        loop {
            let error: Error = match attempt().await {
                Err(error) if error.is_ours() => error,
                decided => return Some(decided),
            };
            let rest = sleep(pause);
            // An outage is logged elsewhere, and its end is not to be missed by much.
            if error.code != Code::Unavailable {
                if pause == FIRST_PAUSE {
                    tracing::error!(error = error.cause, "a message must wait, through a fault of ours");
                }
                pause = LONGEST_PAUSE.min(pause * 2);
            }
            self.leaving.run_until_cancelled(rest).await?;
            self.leaving.run_until_cancelled(self.intake.database.until_up()).await?;
        }
    }
}
