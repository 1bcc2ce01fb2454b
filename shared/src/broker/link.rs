//! Connections to the broker. The client's own recovery is off, because it does not bring back a
//! channel or a consumer that the broker closed: on any failure we connect, declare and start again.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, bail};
use backon::{BackoffBuilder, ExponentialBuilder};
use lapin::options::{BasicConsumeOptions, BasicPublishOptions, BasicQosOptions, ConfirmSelectOptions};
use lapin::types::FieldTable;
use lapin::{BasicProperties, Channel, Confirmation, Connection, Consumer};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{BrokerNode, Message, Topology};
use crate::keywords;
use crate::settings::Settings;
use crate::telemetry::metrics::PROCESS;

const DEADLINE: Duration = Duration::from_secs(10);
const PERSISTENT: u8 = 2;

keywords! {
    /// What a supervised connection is for.
    Purpose {
        Tickets = "tickets",
        Intake = "intake",
        Deliveries = "deliveries",
        Failures = "failures",
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Untried,
    Up,
    Down,
}

#[derive(Clone)]
pub struct Broker {
    pub topology: Arc<Topology>,
    nodes: Arc<[BrokerNode]>,
    next_node: Arc<AtomicUsize>,
    links: watch::Sender<HashMap<Purpose, State>>,
}

impl Broker {
    pub fn new(settings: &Settings) -> Self {
        Self {
            topology: Arc::new(Topology::new(&settings.amqp_prefix, &settings.retry_delays)),
            nodes: settings.broker_nodes.clone().into(),
            next_node: Arc::default(),
            links: watch::Sender::default(),
        }
    }

    /// Connects to the first node that answers, starting from a different one each time, and declares the topology.
    pub async fn connect(&self, name: &str) -> anyhow::Result<Link> {
        let mut untried = self.nodes.len();
        let first = self.next_node.fetch_add(1, Ordering::Relaxed);
        loop {
            untried -= 1;
            let node = &self.nodes[(first + untried) % self.nodes.len()];
            let opened = in_time(async {
                let connection = node.connect(&format!("hookhaul {name}")).await?;
                let channel = connection.create_channel().await?;
                self.topology.declare(&channel).await.context("cannot declare the queues")?;
                channel.confirm_select(ConfirmSelectOptions::default()).await?;
                anyhow::Ok(Link { connection, channel })
            });
            match opened.await {
                Err(error) if untried > 0 => tracing::debug!(error = format!("{error:#}"), "trying the next node"),
                opened => return opened,
            }
        }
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
                    let Some(link) = stop.run_until_cancelled(self.connect(purpose.as_str())).await.transpose()? else {
                        return Ok(());
                    };
                    tracing::info!(link = %purpose, "RabbitMQ is up");
                    self.set(purpose, State::Up);
                    last_problem.clear();
                    session(link).await
                };
                let Err(error) = ended.await else { return };
                self.set(purpose, State::Down);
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
        self.set(purpose, State::Untried);
    }

    pub fn is_up(&self) -> bool {
        self.links.borrow().values().all(|state| *state == State::Up)
    }

    /// Until each supervised connection has come up or failed once.
    pub async fn until_tried(&self) {
        let _ = self.links.subscribe().wait_for(|links| links.values().all(|state| *state != State::Untried)).await;
    }

    fn set(&self, purpose: Purpose, state: State) {
        PROCESS.broker_up.with_label_values(&[purpose.as_str()]).set((state == State::Up).into());
        self.links.send_modify(|links| _ = links.insert(purpose, state));
    }
}

async fn in_time<T, E: Into<anyhow::Error>>(call: impl Future<Output = Result<T, E>>) -> anyhow::Result<T> {
    timeout(DEADLINE, call).await.context("RabbitMQ did not answer in time")?.map_err(Into::into)
}

/// One connection with one channel. Use it to publish or to consume, not both: during a resource
/// alarm the broker stops reading from a connection that publishes, its acks included.
pub struct Link {
    connection: Connection,
    pub channel: Channel,
}

impl Link {
    pub fn is_open(&self) -> bool {
        self.channel.status().connected()
    }

    pub async fn consume(&self, queue: &str, prefetch: u16) -> anyhow::Result<Consumer> {
        in_time(self.channel.basic_qos(prefetch, BasicQosOptions::default())).await?;
        in_time(self.channel.basic_consume(
            queue.into(),
            "".into(),
            BasicConsumeOptions::default(),
            FieldTable::default(),
        ))
        .await
    }

    pub async fn declare_delay_queue(&self, topology: &Topology, delay: Duration) -> anyhow::Result<()> {
        in_time(topology.declare_delay_queue(&self.channel, delay)).await
    }

    /// How many messages wait in a queue, and how many consumers it has.
    pub async fn inspect(&self, queue: &str) -> anyhow::Result<lapin::Queue> {
        let passive = lapin::options::QueueDeclareOptions { passive: true, ..Default::default() };
        in_time(self.channel.queue_declare(queue.into(), passive, FieldTable::default())).await
    }

    pub async fn send(&self, queue: &str, message: &Message) -> anyhow::Result<()> {
        self.publish("", queue, &message.encode(), BasicProperties::default()).await
    }

    /// Returns once a queue has the message on disk. An alarm holds confirms back for as long as it
    /// lasts, and a new connection would fare no better, so only then is there no deadline.
    pub async fn publish(
        &self,
        exchange: &str,
        routing_key: &str,
        body: &[u8],
        properties: BasicProperties,
    ) -> anyhow::Result<()> {
        let mandatory = BasicPublishOptions { mandatory: true, ..Default::default() };
        let properties = properties.with_delivery_mode(PERSISTENT);
        let mut confirmed = std::pin::pin!(async {
            self.channel.basic_publish(exchange.into(), routing_key.into(), mandatory, body, properties).await?.await
        });
        loop {
            match timeout(DEADLINE, &mut confirmed).await {
                Ok(confirmation) => match confirmation? {
                    Confirmation::Ack(None) => return Ok(()),
                    _ => bail!("RabbitMQ did not take a message for {routing_key}"),
                },
                Err(_) if self.connection.status().blocked() && self.is_open() => {
                    tracing::warn!("RabbitMQ is blocking publishers; see its memory and disk alarms");
                }
                Err(_) => bail!("RabbitMQ did not confirm a message in time"),
            }
        }
    }

    /// Waits for the broker to have read all that was sent, acks included.
    pub async fn close(self) {
        let _ = timeout(Duration::from_secs(2), self.channel.close(200, "done".into())).await;
    }
}
