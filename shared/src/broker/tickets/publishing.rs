//! Carries the waiting tickets to the broker, one round of confirmed messages at a time.

use std::time::Duration;

use anyhow::ensure;
use chrono::Utc;
use futures_util::future::try_join_all;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use super::Tickets;
use crate::broker::amqp::{Properties, Property};
use crate::broker::{Broker, Link, Message, Purpose};
use crate::telemetry::metrics::PROCESS;

/// The broker tells of an alarm only those who publish, so an idle link sends an empty message this often.
const LOOK_FOR_ALARM: Duration = Duration::from_secs(10);

impl Tickets {
    /// Publishes until `finish` is cancelled and nothing is waiting.
    pub fn publish(&self, broker: &Broker, finish: &CancellationToken) -> impl Future<Output = ()> {
        self.own_delays.lock().clone_from(&broker.topology.delays);
        broker.supervise(Purpose::Tickets, finish, |link| self.publish_on(link, broker, finish))
    }

    async fn publish_on(&self, link: Link, broker: &Broker, finish: &CancellationToken) -> anyhow::Result<()> {
        let (topology, mut last_sent) = (&broker.topology, Instant::now());
        loop {
            ensure!(link.is_open(), "the connection was lost");
            let patience = self.waiting.lock().patience;
            if patience.is_none() && finish.is_cancelled() {
                link.close().await;
                return Ok(());
            }
            let send_at = last_sent + patience.unwrap_or(LOOK_FOR_ALARM);
            if Instant::now() < send_at && !finish.is_cancelled() {
                // An idle link still looks at its connection now and then, for the sake of readiness.
                let wake_at = send_at.min(Instant::now() + Duration::from_secs(1));
                let _ = timeout_at(wake_at, finish.run_until_cancelled(self.hastened.notified())).await;
                continue;
            }
            let messages = self.take(Utc::now());
            if messages.is_empty() {
                let nothing = Message::of_tickets(Vec::new(), None).encode();
                let fleeting = Properties::default().with(Property::Expiration, "0");
                link.publish("", topology.deliveries.as_bytes(), nothing, fleeting).await?;
            }
            let sent = messages.iter().map(|message| {
                let queue = if message.delay().is_some() { &topology.failures } else { &topology.deliveries };
                link.publish("", queue.as_bytes(), message.encode(), Properties::default())
            });
            if let Err(error) = try_join_all(sent).await {
                messages.iter().for_each(|message| self.put_back(message));
                return Err(error.into());
            }
            last_sent = Instant::now();
            PROCESS.tickets_published.inc_by(messages.iter().map(|message| message.tickets.len() as u64).sum());
        }
    }
}
