//! Apps' quotas. Their buckets are in the database, so that all replicas agree, and whoever is waiting draws in one
//! statement: however hard an app pushes, that takes one connection.

use std::time::Duration;

use chrono::Utc;
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::AppId;
use hookhaul_shared::store::transitions::NewEvent;
use hookhaul_shared::store::{Database, Statement, column};
use hookhaul_shared::{row, sql};
use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep;

use crate::metrics::{METRICS, Source};

const MOST_AT_ONCE: usize = 4096;
/// After a refusal, so that a flood is answered by few statements.
const REST: Duration = Duration::from_millis(4);

struct Ask {
    app: AppId,
    events: i32,
    may_owe: bool,
    answer: oneshot::Sender<Result<Drawn>>,
}

row! {
    /// The last two are null if the app has no quota any more.
    struct Drawn {
        wait: f64,
        rate: Option<i32>,
        burst: Option<i32>,
    }
}

pub struct Quotas(mpsc::Sender<Ask>);

impl Quotas {
    pub fn start(database: Database) -> Self {
        let (asks, waiting) = mpsc::channel(MOST_AT_ONCE);
        tokio::spawn(serve(database, waiting));
        Self(asks)
    }

    /// Past the quota a trigger is refused. A message has nobody to refuse it to, so it gets the time to wait until.
    pub async fn draw(&self, app: AppId, events: usize, source: Source) -> Result<Pace> {
        let (events, may_owe, (answer, answered)) = (events as i32, source == Source::Amqp, oneshot::channel());
        self.0.send(Ask { app, events, may_owe, answer }).await.map_err(Error::internal)?;
        let Drawn { wait, rate, burst } = answered.await.map_err(Error::internal)??;
        let (wait, rate, burst) = (Duration::from_secs_f64(wait), rate.unwrap_or_default(), burst.unwrap_or_default());
        if wait.is_zero() {
            Ok(Pace(None))
        } else if may_owe {
            METRICS.paced.inc();
            Ok(Pace(Some(wait)))
        } else if events > burst {
            let problem =
                format!("holds more than the {burst} that the app's quota allows at once; send smaller batches");
            Err(Error::over_quota(problem, wait).of_field("events"))
        } else {
            Err(Error::over_quota(format!("the app is over its quota of {rate} events a second"), wait))
        }
    }
}

/// How long the deliveries of a request must wait for their app's quota.
#[derive(Clone, Copy)]
pub struct Pace(Option<Duration>);

impl Pace {
    pub fn hold_back(self, events: &mut [NewEvent]) {
        let until = self.0.map(|wait| Utc::now() + wait);
        events.iter_mut().for_each(|event| event.options.deliver_at = event.options.deliver_at.max(until));
    }
}

async fn serve(database: Database, mut waiting: mpsc::Receiver<Ask>) {
    const DRAW: Statement<Drawn> = sql!(Drawn => "SELECT wait, rate, burst FROM draw_on_quotas($1, $2, $3)");
    let mut asks = Vec::new();
    while waiting.recv_many(&mut asks, MOST_AT_ONCE).await > 0 {
        asks.retain(|ask| !ask.answer.is_closed());
        // Sorted, so that two replicas cannot deadlock.
        asks.sort_by_key(|ask| ask.app);
        let (apps, events) = (column(&asks, |ask| ask.app), column(&asks, |ask| ask.events));
        match database.query(DRAW, &[&apps, &events, &column(&asks, |ask| ask.may_owe)]).await {
            Ok(drawn) => {
                let refuses = asks.iter().zip(&drawn).any(|(ask, drawn)| drawn.wait > 0.0 && !ask.may_owe);
                asks.drain(..).zip(drawn).for_each(|(ask, drawn)| drop(ask.answer.send(Ok(drawn))));
                if refuses {
                    sleep(REST).await;
                }
            }
            Err(error) => asks.drain(..).for_each(|ask| drop(ask.answer.send(Err(error.clone().into())))),
        }
    }
}
