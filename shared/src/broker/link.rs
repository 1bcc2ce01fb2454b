//! Connections to the broker. On any failure we connect, declare and start again, which also brings
//! back a channel or a consumer that the broker closed.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Context;
use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::amqp::Connection;
use super::health::{Health, Purpose, State};
use super::node::BrokerNode;
use super::topology::Topology;
use crate::settings::Settings;

const DEADLINE: Duration = Duration::from_secs(10);

/// Use one to publish or to consume, not both: during a resource alarm the broker stops reading from
/// a connection that publishes, its acks included.
pub type Link = Connection;

#[derive(Clone)]
pub struct Broker {
    pub topology: Arc<Topology>,
    nodes: Arc<[BrokerNode]>,
    next_node: Arc<AtomicUsize>,
    health: Health,
}

impl Broker {
    pub fn new(settings: &Settings) -> Self {
        Self {
            topology: Arc::new(Topology::new(&settings.amqp_prefix, &settings.retry_delays)),
            nodes: settings.broker_nodes.clone().into(),
            next_node: Arc::default(),
            health: Health::default(),
        }
    }

    /// Connects to the first node that answers, starting from a different one each time, and declares the topology.
    pub async fn connect(&self, name: &str) -> anyhow::Result<Link> {
        let mut untried = self.nodes.len();
        let first = self.next_node.fetch_add(1, Ordering::Relaxed);
        loop {
            untried -= 1;
            let node = &self.nodes[(first + untried) % self.nodes.len()];
            let opened = timeout(DEADLINE, async {
                let link = node.connect(&format!("hookhaul {name}")).await?;
                self.topology.declare(&link).await.context("cannot declare the queues")?;
                anyhow::Ok(link)
            });
            match opened.await.context("RabbitMQ did not answer in time").flatten() {
                Err(error) if untried > 0 => tracing::debug!(error = format!("{error:#}"), "trying the next node"),
                opened => return opened,
            }
        }
    }

    /// The same, and `purpose` counts as down whenever the broker blocks the connection.
    pub async fn connect_for(&self, purpose: Purpose, name: &str) -> anyhow::Result<Link> {
        let link = self.connect(name).await?;
        tokio::spawn(self.health.clone().follow(purpose, link.blocked()));
        Ok(link)
    }

    /// Runs `session` on one connection after another, until it returns `Ok`, or there is none and
    /// `stop` is cancelled.
    pub fn supervise<F>(
        &self,
        purpose: Purpose,
        stop: &CancellationToken,
        mut session: impl FnMut(Link) -> F,
    ) -> impl Future<Output = ()>
    where
        F: Future<Output = anyhow::Result<()>>,
    {
        self.expect(purpose);
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(100))
            .with_max_delay(Duration::from_millis(800))
            .without_max_times();
        async move {
            let (mut pause, mut last_problem) = (pauses.build(), String::new());
            loop {
                let began = Instant::now();
                let ended = async {
                    let Some(link) =
                        stop.run_until_cancelled(self.connect_for(purpose, purpose.as_str())).await.transpose()?
                    else {
                        return Ok(());
                    };
                    tracing::info!(link = %purpose, "RabbitMQ is up");
                    self.health.set(purpose, State::Up);
                    last_problem.clear();
                    session(link).await
                };
                let Err(error) = ended.await else { return };
                self.health.set(purpose, State::Down);
                let error = format!("{error:#}");
                if error != last_problem {
                    tracing::warn!(link = %purpose, error, "waiting for RabbitMQ");
                    last_problem = error;
                }
                if began.elapsed() > DEADLINE {
                    pause = pauses.build();
                }
                sleep(pause.next().unwrap_or_default()).await;
            }
        }
    }

    /// Makes readiness wait for a connection that is about to be supervised.
    pub fn expect(&self, purpose: Purpose) {
        self.health.set(purpose, State::Untried);
    }

    /// Why a supervised connection is of no use, if any is not.
    pub fn obstacle(&self) -> Option<&'static str> {
        self.health.obstacle()
    }

    /// Until each supervised connection has come up or failed once.
    pub async fn until_tried(&self) {
        self.health.until_tried().await;
    }
}
