//! The exchanges and queues. RabbitMQ refuses a queue that is declared again with other arguments,
//! so none of them depends on a setting unless the queue's name does too.

use std::time::Duration;

use super::amqp::{Connection, Error, Table};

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
    /// `RETRY_DELAYS`, whose queues are declared from the start.
    pub(super) delays: Vec<Duration>,
}

fn quorum() -> Table {
    Table::default().with_text("x-queue-type", "quorum")
}

/// Without `reject-publish` the broker quietly falls back to at-most-once.
fn dead_letters_to(exchange: &str) -> Table {
    quorum()
        .with_text("x-dead-letter-exchange", exchange)
        .with_text("x-dead-letter-strategy", "at-least-once")
        .with_text("x-overflow", "reject-publish")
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
    pub(super) async fn declare(&self, link: &Connection) -> Result<(), Error> {
        for queue in [&self.deliveries, &self.failures, &self.rejected] {
            link.declare_queue(queue, quorum().with_long("x-delivery-limit", NO_DELIVERY_LIMIT)).await?;
        }
        declare_exchange(link, &self.rejected, "fanout").await?;
        let arguments = dead_letters_to(&self.rejected).with_long("x-delivery-limit", INGEST_DELIVERY_LIMIT);
        link.declare_queue(&self.ingest, arguments).await?;
        declare_exchange(link, &self.ingest, "topic").await?;
        for delay in &self.delays {
            self.declare_delay_queue(link, *delay).await?;
        }
        Ok(())
    }

    pub async fn declare_delay_queue(&self, link: &Connection, delay: Duration) -> Result<(), Error> {
        let arguments = dead_letters_to("")
            .with_long("x-message-ttl", delay.as_millis() as i64)
            .with_text("x-dead-letter-routing-key", &self.deliveries);
        link.declare_queue(&self.delay_queue(delay), arguments).await
    }
}

/// Everything published to it goes to the queue of the same name.
async fn declare_exchange(link: &Connection, name: &str, kind: &str) -> Result<(), Error> {
    link.declare_exchange(name, kind).await?;
    link.bind(name, name, "#").await
}
