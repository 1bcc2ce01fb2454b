//! The publishers, each of which has one event under way at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, anyhow};
use bytes::Bytes;
use hookhaul_shared::broker::amqp::{self, Connection, Properties};
use hookhaul_shared::broker::{BrokerNode, Topology};
use hookhaul_shared::sealing::random_bytes;
use hyper::{Method, StatusCode};
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::options::{Load, Options, Via};
use super::payload::{EVENT_NAME, Template};
use super::tally::Tally;
use crate::client::{App, Client};
use crate::exit::Exit;

const BROKER_DEADLINE: Duration = Duration::from_secs(30);
/// What the API's `Retry-After` asks for.
const AFTER_A_REFUSAL: Duration = Duration::from_secs(1);

enum Door {
    Http(Box<Client>),
    Amqp(Amqp),
    Svix(Box<Client>),
}

pub struct Publisher {
    door: Door,
    /// For each app, the path or the routing key.
    routes: Vec<String>,
    template: Template,
    next_event: AtomicUsize,
}

impl Publisher {
    pub async fn connect(options: &Options, client: &Client, apps: &[App]) -> anyhow::Result<Arc<Self>> {
        let bytes = options.load.payload_bytes as usize;
        let (door, routes, template) = match options.load.via {
            Via::Http => (
                Door::Http(Box::new(client.clone())),
                apps.iter().map(|app| app.path("/trigger")).collect(),
                Template::new(&format!(r#"{{"event_name":"{EVENT_NAME}","payload":"#), bytes, "}"),
            ),
            Via::Svix => (
                Door::Svix(Box::new(client.clone())),
                apps.iter().map(|app| format!("/api/v1/app/{app}/msg?with_content=false")).collect(),
                Template::new(&format!(r#"{{"eventType":"{EVENT_NAME}","payload":"#), bytes, "}"),
            ),
            Via::Amqp => (
                Door::Amqp(Amqp::connect(options).await?),
                apps.iter().map(|app| format!("{app}.{EVENT_NAME}")).collect(),
                Template::new("", bytes, ""),
            ),
        };
        Ok(Arc::new(Self { door, routes, template, next_event: AtomicUsize::new(0) }))
    }

    pub async fn publish_all(self: &Arc<Self>, load: &Load, tally: &Arc<Mutex<Tally>>) -> anyhow::Result<()> {
        let began = Instant::now();
        tally.lock().began = began;
        let mut publishers = JoinSet::new();
        for _ in 0..load.publishers {
            publishers.spawn(self.clone().publish_in_turn(load.events as usize, load.rate, began, tally.clone()));
        }
        while let Some(ended) = publishers.join_next().await {
            ended??;
        }
        Ok(())
    }

    async fn publish_in_turn(
        self: Arc<Self>,
        events: usize,
        rate: Option<u32>,
        began: Instant,
        tally: Arc<Mutex<Tally>>,
    ) -> anyhow::Result<()> {
        while let Some(event) = Some(self.next_event.fetch_add(1, Ordering::Relaxed)).filter(|event| *event < events) {
            if let Some(rate) = rate {
                sleep_until(began + Duration::from_secs(event as u64) / rate).await;
            }
            tally.lock().publishing(event);
            if self.publish(event).await.context("cannot publish")? {
                tally.lock().accept(event);
            } else {
                tally.lock().refused += 1;
                sleep(AFTER_A_REFUSAL).await;
            }
        }
        Ok(())
    }

    /// False if the event was turned away for overload.
    async fn publish(&self, event: usize) -> anyhow::Result<bool> {
        let (route, body) = (&self.routes[event % self.routes.len()], self.template.numbered(event));
        let answer = match &self.door {
            Door::Http(client) => client.send(Method::POST, route, body).await?,
            Door::Svix(client) => {
                client.post_once(route, format!("auto_{}", hex::encode(random_bytes::<18>())), body).await?
            }
            Door::Amqp(amqp) => return amqp.publish(route, &body).await,
        };
        if answer.status == StatusCode::SERVICE_UNAVAILABLE { Ok(false) } else { answer.check().map(|()| true) }
    }

    /// Messages still queued when their apps are removed would end up among the rejected ones.
    pub async fn until_taken(&self) {
        let Door::Amqp(amqp) = &self.door else { return };
        let emptied = async {
            while amqp.waiting().await.is_ok_and(|waiting| waiting > 0) {
                sleep(Duration::from_millis(100)).await;
            }
        };
        let _ = timeout(BROKER_DEADLINE, emptied).await;
    }
}

struct Amqp {
    connection: Connection,
    /// The exchange, and the queue behind it.
    ingest: String,
}

impl Amqp {
    /// Declares nothing, so that a wrong prefix leaves no queues behind.
    async fn connect(Options { amqp_url, amqp_prefix, .. }: &Options) -> anyhow::Result<Self> {
        let first = amqp_url.iter().flat_map(|urls| urls.split(',')).next().unwrap_or_default();
        let node: BrokerNode =
            first.trim().parse().map_err(|error| Exit::BadInput.because(format!("--amqp-url: {error:#}")))?;
        let ingest = Topology::new(amqp_prefix, &[]).ingest;
        if ingest.len() > u8::MAX.into() {
            return Err(Exit::BadInput.because("--amqp-prefix: makes a name of more than 255 bytes"));
        }
        let connected = timeout(BROKER_DEADLINE, node.connect("hookhaul bench")).await;
        let connection =
            connected.context("RabbitMQ does not answer").flatten().map_err(|it| Exit::Unavailable.because(it))?;
        let amqp = Self { connection, ingest };
        amqp.waiting().await.map_err(|error| anyhow!("cannot find {}; check --amqp-prefix: {error}", amqp.ingest))?;
        Ok(amqp)
    }

    async fn publish(&self, routing_key: &str, body: &[u8]) -> anyhow::Result<bool> {
        let (routing_key, body) = (routing_key.as_bytes(), Bytes::copy_from_slice(body));
        let confirmed = self.connection.publish(&self.ingest, routing_key, body, Properties::default());
        match timeout(BROKER_DEADLINE, confirmed).await.context("RabbitMQ did not confirm in time")? {
            Ok(()) => Ok(true),
            Err(amqp::Error::Unroutable | amqp::Error::Nacked) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    async fn waiting(&self) -> Result<u32, amqp::Error> {
        Ok(self.connection.inspect(&self.ingest).await?.message_count())
    }
}
