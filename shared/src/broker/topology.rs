//! The exchanges and queues. RabbitMQ refuses a queue that is declared again with other arguments,
//! so none of them depends on a setting unless the queue's name does too.

use std::time::Duration;

use lapin::options::{ExchangeDeclareOptions, QueueBindOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{Channel, ExchangeKind};

/// Crashes and lost connections count as deliveries, so this is far more than an outage causes.
const INGEST_DELIVERY_LIMIT: i64 = 1000;
/// RabbitMQ 4 drops a message after 20 deliveries unless told otherwise, and 3.10 has no word for "never".
const NO_DELIVERY_LIMIT: i64 = 1_000_000_000;

#[derive(Debug, Clone)]
pub struct Topology {
    /// A topic exchange, and the queue behind it.
    pub ingest: String,
    /// A queue behind a fanout exchange, through which a message keeps its routing key.
    pub rejected: String,
    pub deliveries: String,
    pub failures: String,
    prefix: String,
    delays: Vec<Duration>,
}

type Argument = (&'static str, AMQPValue);

fn text(value: &str) -> AMQPValue {
    AMQPValue::LongString(value.into())
}

fn delivery_limit(limit: i64) -> Argument {
    ("x-delivery-limit", AMQPValue::LongLongInt(limit))
}

/// Without `reject-publish` the broker quietly falls back to at-most-once.
fn dead_letters_to(exchange: &str) -> [Argument; 3] {
    [
        ("x-dead-letter-exchange", text(exchange)),
        ("x-dead-letter-strategy", text("at-least-once")),
        ("x-overflow", text("reject-publish")),
    ]
}

impl Topology {
    pub fn new(prefix: &str, delays: &[Duration]) -> Self {
        Self {
            ingest: format!("{prefix}.ingest"),
            rejected: format!("{prefix}.ingest.rejected"),
            deliveries: format!("{prefix}.deliveries"),
            failures: format!("{prefix}.failures"),
            prefix: prefix.to_owned(),
            delays: delays.to_vec(),
        }
    }

    pub fn delay_queue(&self, delay: Duration) -> String {
        format!("{}.delay.{}", self.prefix, humantime::format_duration(delay)).replace(' ', "")
    }

    /// Targets come before the queues that dead-letter into them.
    pub(super) async fn declare(&self, channel: &Channel) -> lapin::Result<()> {
        for queue in [&self.deliveries, &self.failures, &self.rejected] {
            declare_queue(channel, queue, [delivery_limit(NO_DELIVERY_LIMIT)]).await?;
        }
        declare_exchange(channel, &self.rejected, ExchangeKind::Fanout).await?;
        let ingest_arguments =
            dead_letters_to(&self.rejected).into_iter().chain([delivery_limit(INGEST_DELIVERY_LIMIT)]);
        declare_queue(channel, &self.ingest, ingest_arguments).await?;
        declare_exchange(channel, &self.ingest, ExchangeKind::Topic).await?;
        for delay in &self.delays {
            self.declare_delay_queue(channel, *delay).await?;
        }
        Ok(())
    }

    pub(super) async fn declare_delay_queue(&self, channel: &Channel, delay: Duration) -> lapin::Result<()> {
        let timing = [
            ("x-message-ttl", AMQPValue::LongLongInt(delay.as_millis() as i64)),
            ("x-dead-letter-routing-key", text(&self.deliveries)),
        ];
        declare_queue(channel, &self.delay_queue(delay), dead_letters_to("").into_iter().chain(timing)).await
    }
}

async fn declare_queue(
    channel: &Channel,
    name: &str,
    arguments: impl IntoIterator<Item = Argument>,
) -> lapin::Result<()> {
    let mut table = FieldTable::default();
    for (key, value) in arguments.into_iter().chain([("x-queue-type", text("quorum"))]) {
        table.insert(key.into(), value);
    }
    let durable = QueueDeclareOptions { durable: true, ..Default::default() };
    channel.queue_declare(name.into(), durable, table).await.map(drop)
}

/// Everything published to it goes to the queue of the same name.
async fn declare_exchange(channel: &Channel, name: &str, kind: ExchangeKind) -> lapin::Result<()> {
    let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
    channel.exchange_declare(name.into(), kind, durable, FieldTable::default()).await?;
    channel.queue_bind(name.into(), name.into(), "#".into(), QueueBindOptions::default(), FieldTable::default()).await
}
