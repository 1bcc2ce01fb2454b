//! Sends tickets without ever making the caller wait. Tickets for one endpoint merge while they wait
//! for the broker, so a busy process sends few messages and an outage fills the buffer slowly.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use chrono::Utc;
use futures_util::future::try_join_all;
use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::amqp::{Properties, Property};
use super::{Broker, Leg, Link, Message, Purpose, Ticket, ladder};
use crate::model::{EndpointId, ProbeId, Time};
use crate::telemetry::metrics::PROCESS;

const MOST_WAITING: usize = 100_000;
const MOST_PROBES: usize = 1000;
/// Each message goes to one dispatcher, so a larger one would spread work less evenly.
const TICKETS_PER_MESSAGE: usize = 64;
/// The broker tells of an alarm only those who publish, so an idle link sends an empty message this often.
const LOOK_FOR_ALARM: Duration = Duration::from_secs(10);

/// How a ticket gets to the dispatchers. Only tickets that go the same way merge.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Way {
    Now,
    /// Through one queue. Tickets enter it after the last of them was made, so it is early for none.
    After(Duration),
    Ladder {
        leg: Leg,
        wakes_at: Time,
    },
}

impl Way {
    fn ladder(leg: Leg, ticket: &Ticket) -> Self {
        Self::Ladder { leg, wakes_at: ladder::wakes_at(ticket.due_at) }
    }
}

#[derive(Default)]
struct Waiting {
    /// The earliest due time for each endpoint and way. They keep their order, so that the endpoints of
    /// one event are claimed together, and its payload is read once.
    tickets: IndexMap<(EndpointId, Way), Time>,
    probes: Vec<ProbeId>,
}

#[derive(Clone, Default)]
pub struct Tickets {
    waiting: Arc<Mutex<Waiting>>,
    added: Arc<Notify>,
    /// The installation's own delays, each of which has a queue.
    own_delays: Arc<Mutex<Vec<Duration>>>,
}

impl Tickets {
    /// To the dispatchers.
    pub fn send(&self, tickets: impl IntoIterator<Item = Ticket>) {
        self.add(tickets, |_| Way::Now);
    }

    /// To the scheduler, which passes it on after `wait`. That may be any time, and ends at its `due_at`.
    pub fn send_after(&self, wait: Duration, ticket: Ticket) {
        let has_queue = ladder::is_rung(wait) || self.own_delays.lock().contains(&wait);
        self.add([ticket], |ticket| if has_queue { Way::After(wait) } else { Way::ladder(Leg::First, ticket) });
    }

    /// Gives those of a message's tickets that have waited long enough, and sends the rest on up the ladder.
    pub fn arrived(&self, mut message: Message) -> Vec<Ticket> {
        if message.leg.is_some() {
            let now = Utc::now();
            let early = message.tickets.extract_if(.., |ticket| ladder::next_rung(ticket.due_at, now).is_some());
            self.add(early, |ticket| Way::ladder(Leg::Later, ticket));
        }
        message.tickets
    }

    pub fn send_probe(&self, probe: ProbeId) {
        let probes = &mut self.waiting.lock().probes;
        if probes.len() >= MOST_PROBES {
            probes.remove(0);
        }
        probes.push(probe);
        self.added.notify_one();
    }

    fn add(&self, tickets: impl IntoIterator<Item = Ticket>, way: impl Fn(&Ticket) -> Way) {
        let waiting = &mut self.waiting.lock().tickets;
        for ticket in tickets {
            let key = (ticket.endpoint, way(&ticket));
            if let Some(earliest) = waiting.get_mut(&key) {
                *earliest = ticket.due_at.min(*earliest);
            } else if waiting.len() < MOST_WAITING {
                waiting.insert(key, ticket.due_at);
            } else {
                PROCESS.tickets_dropped.inc();
            }
        }
        self.added.notify_one();
    }

    fn take(&self, now: Time) -> Vec<Message> {
        let Waiting { tickets, probes } = std::mem::take(&mut *self.waiting.lock());
        let mut by_delay: BTreeMap<(Option<Duration>, Option<Leg>), Vec<Ticket>> = BTreeMap::new();
        for ((endpoint, way), due_at) in tickets {
            let (delay, leg) = match way {
                Way::Now => (None, None),
                Way::After(delay) => (Some(delay), None),
                Way::Ladder { leg, .. } => (ladder::next_rung(due_at, now), Some(leg)),
            };
            by_delay.entry((delay, delay.and(leg))).or_default().push(Ticket { endpoint, due_at });
        }
        let of_tickets = by_delay.iter().flat_map(|((delay, leg), tickets)| {
            tickets.chunks(TICKETS_PER_MESSAGE).map(|chunk| Message::of_tickets(chunk.to_vec(), *delay).on_leg(*leg))
        });
        probes.into_iter().map(Message::of_probe).chain(of_tickets).collect()
    }

    fn put_back(&self, message: &Message) {
        message.probe.into_iter().for_each(|probe| self.send_probe(probe));
        self.add(message.tickets.iter().copied(), |ticket| match message.leg {
            Some(leg) => Way::ladder(leg, ticket),
            None => message.delay().map_or(Way::Now, Way::After),
        });
    }

    /// Publishes until `finish` is cancelled and nothing is waiting.
    pub fn publish(&self, broker: &Broker, finish: &CancellationToken) -> impl Future<Output = ()> {
        self.own_delays.lock().clone_from(&broker.topology.delays);
        broker.supervise(Purpose::Tickets, finish, |link| self.publish_on(link, broker, finish))
    }

    async fn publish_on(&self, link: Link, broker: &Broker, finish: &CancellationToken) -> anyhow::Result<()> {
        let (topology, mut last_sent) = (&broker.topology, Instant::now());
        loop {
            ensure!(link.is_open(), "the connection was lost");
            let messages = self.take(Utc::now());
            if messages.is_empty() {
                if finish.is_cancelled() {
                    link.close().await;
                    return Ok(());
                }
                if last_sent.elapsed() >= LOOK_FOR_ALARM {
                    let nothing = Message::of_tickets(Vec::new(), None).encode();
                    let fleeting = Properties::default().with(Property::Expiration, "0");
                    link.publish("", topology.deliveries.as_bytes(), nothing, fleeting).await?;
                    last_sent = Instant::now();
                }
                // An idle link still looks at its connection now and then, for the sake of readiness.
                let _ = timeout(Duration::from_secs(1), finish.run_until_cancelled(self.added.notified())).await;
                continue;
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Each message's delay in seconds, its leg and how many tickets it has, after these waits of one endpoint.
    fn sent_after(waits: &[u64]) -> Vec<(u64, Option<Leg>, usize)> {
        let (tickets, endpoint, now) = (Tickets::default(), EndpointId::mint(), Time::UNIX_EPOCH);
        tickets.own_delays.lock().push(Duration::from_secs(45));
        for wait in waits.iter().copied().map(Duration::from_secs) {
            tickets.send_after(wait, Ticket { endpoint, due_at: now + wait });
        }
        tickets.take(now).iter().map(|it| (it.delay().unwrap().as_secs(), it.leg, it.tickets.len())).collect()
    }

    #[test]
    fn a_wait_with_a_queue_of_its_own_goes_straight_there() {
        assert_eq!(sent_after(&[60, 60, 45, 7200]), [(45, None, 1), (60, None, 1), (7200, None, 1)]);
    }

    #[test]
    fn tickets_on_one_rung_merge_only_if_they_are_due_together() {
        assert_eq!(sent_after(&[60, 70, 70, 80]), [(60, None, 1), (60, Some(Leg::First), 2)]);
    }
}
