//! Sends tickets without ever making the caller wait. Tickets for one endpoint merge while they wait
//! for the broker, so a busy process sends few messages and an outage fills the buffer slowly.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use futures_util::future::try_join_all;
use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{Broker, Link, Message, Purpose, Ticket};
use crate::model::{EndpointId, ProbeId, Time};
use crate::telemetry::metrics::PROCESS;

const MOST_WAITING: usize = 100_000;
const MOST_PROBES: usize = 1000;
/// Each message goes to one dispatcher, so a larger one would spread work less evenly.
const TICKETS_PER_MESSAGE: usize = 64;

#[derive(Default)]
struct Waiting {
    /// The earliest due time for each endpoint and delay. They keep their order, so that the endpoints of
    /// one event are claimed together, and its payload is read once.
    tickets: IndexMap<(EndpointId, Option<Duration>), Time>,
    probes: Vec<ProbeId>,
}

#[derive(Clone, Default)]
pub struct Tickets {
    waiting: Arc<Mutex<Waiting>>,
    added: Arc<Notify>,
}

impl Tickets {
    /// To the dispatchers.
    pub fn send(&self, tickets: impl IntoIterator<Item = Ticket>) {
        self.add(tickets, None);
    }

    /// To the scheduler, which passes them on after `delay`.
    pub fn send_after(&self, delay: Duration, ticket: Ticket) {
        self.add([ticket], Some(delay));
    }

    pub fn send_probe(&self, probe: ProbeId) {
        let probes = &mut self.waiting.lock().probes;
        if probes.len() >= MOST_PROBES {
            probes.remove(0);
        }
        probes.push(probe);
        self.added.notify_one();
    }

    fn add(&self, tickets: impl IntoIterator<Item = Ticket>, delay: Option<Duration>) {
        let waiting = &mut self.waiting.lock().tickets;
        for Ticket { endpoint, due_at } in tickets {
            if let Some(earliest) = waiting.get_mut(&(endpoint, delay)) {
                *earliest = due_at.min(*earliest);
            } else if waiting.len() < MOST_WAITING {
                waiting.insert((endpoint, delay), due_at);
            } else {
                PROCESS.tickets_dropped.inc();
            }
        }
        self.added.notify_one();
    }

    fn take(&self) -> Vec<Message> {
        let Waiting { tickets, probes } = std::mem::take(&mut *self.waiting.lock());
        let mut by_delay: BTreeMap<Option<Duration>, Vec<Ticket>> = BTreeMap::new();
        for ((endpoint, delay), due_at) in tickets {
            by_delay.entry(delay).or_default().push(Ticket { endpoint, due_at });
        }
        let of_tickets = by_delay.iter().flat_map(|(delay, tickets)| {
            tickets.chunks(TICKETS_PER_MESSAGE).map(|chunk| Message::of_tickets(chunk.to_vec(), *delay))
        });
        probes.into_iter().map(Message::of_probe).chain(of_tickets).collect()
    }

    /// Publishes until `finish` is cancelled and nothing is waiting.
    pub fn publish(&self, broker: &Broker, finish: &CancellationToken) -> impl Future<Output = ()> {
        broker.supervise(Purpose::Tickets, finish, |link| self.publish_on(link, broker, finish))
    }

    async fn publish_on(&self, link: Link, broker: &Broker, finish: &CancellationToken) -> anyhow::Result<()> {
        loop {
            ensure!(link.is_open(), "the connection was lost");
            let messages = self.take();
            if messages.is_empty() {
                if finish.is_cancelled() {
                    return Ok(());
                }
                // An idle link still looks at its connection now and then, for the sake of readiness.
                let _ = timeout(Duration::from_secs(1), finish.run_until_cancelled(self.added.notified())).await;
                continue;
            }
            let sent = messages.iter().map(|message| match message.delay() {
                Some(_) => link.send(&broker.topology.failures, message),
                None => link.send(&broker.topology.deliveries, message),
            });
            if let Err(error) = try_join_all(sent).await {
                for message in messages {
                    message.probe.into_iter().for_each(|probe| self.send_probe(probe));
                    self.add(message.tickets.iter().copied(), message.delay());
                }
                return Err(error);
            }
            PROCESS.tickets_published.inc_by(messages.iter().map(|message| message.tickets.len() as u64).sum());
        }
    }
}
