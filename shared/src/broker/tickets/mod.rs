//! Sends tickets without ever making the caller wait. Tickets for one endpoint merge while they wait
//! for the broker, so a busy process sends few messages and an outage fills the buffer slowly.

mod publishing;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use chrono::Utc;
use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};

use super::{Leg, Message, Ticket, ladder};
use crate::model::{EndpointId, ProbeId, Time};
use crate::telemetry::metrics::PROCESS;

const MOST_WAITING: usize = 100_000;
const MOST_PROBES: usize = 1000;
/// Each message goes to one dispatcher, so a larger one would spread work less evenly.
const TICKETS_PER_MESSAGE: usize = 64;
/// Deliveries to one endpoint in one commit.
const FLOOD: usize = 4;
const PATIENCE_IN_A_FLOOD: Duration = Duration::from_millis(25);
/// The message then only calls other dispatchers to help.
const PATIENCE_IF_SERVED_HERE: Duration = Duration::from_millis(100);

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
    /// How long after the last message all this must go. None while nothing waits.
    patience: Option<Duration>,
}

#[derive(Clone, Default)]
pub struct Tickets {
    waiting: Arc<Mutex<Waiting>>,
    hastened: Arc<Notify>,
    own_dispatcher: Arc<OnceLock<mpsc::WeakSender<Vec<Ticket>>>>,
    /// The installation's own delays, each of which has a queue.
    own_delays: Arc<Mutex<Vec<Duration>>>,
}

impl Tickets {
    /// To the dispatchers.
    pub fn send(&self, tickets: impl IntoIterator<Item = Ticket>) {
        self.add(tickets, |_| Way::Now);
    }

    /// The same for the deliveries of a commit. A message costs the broker as much as several deliveries cost us, so
    /// where no single delivery is waiting for it, it keeps its distance from the last one.
    pub fn announce(&self, deliveries: impl IntoIterator<Item = Ticket>) {
        let mut by_endpoint: IndexMap<EndpointId, (Ticket, usize)> = IndexMap::new();
        for ticket in deliveries {
            let (earliest, count) = by_endpoint.entry(ticket.endpoint).or_insert((ticket, 0));
            earliest.due_at = earliest.due_at.min(ticket.due_at);
            *count += 1;
        }
        let tickets = || by_endpoint.values().map(|(ticket, _)| *ticket);
        let own_dispatcher = self.own_dispatcher.get().and_then(mpsc::WeakSender::upgrade);
        let patience = if own_dispatcher.is_some_and(|lanes| lanes.try_send(tickets().collect()).is_ok()) {
            PATIENCE_IF_SERVED_HERE
        } else if by_endpoint.values().all(|(_, count)| *count >= FLOOD) {
            PATIENCE_IN_A_FLOOD
        } else {
            Duration::ZERO
        };
        self.add_within(patience, tickets(), |_| Way::Now);
    }

    /// From now on, a dispatcher in this process hears what is announced without waiting for the broker.
    pub fn announce_also_to(&self, dispatcher: &mpsc::Sender<Vec<Ticket>>) {
        let _ = self.own_dispatcher.set(dispatcher.downgrade());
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
        let mut waiting = self.waiting.lock();
        if waiting.probes.len() >= MOST_PROBES {
            waiting.probes.remove(0);
        }
        waiting.probes.push(probe);
        self.hasten(&mut waiting, Duration::ZERO);
    }

    fn add(&self, tickets: impl IntoIterator<Item = Ticket>, way: impl Fn(&Ticket) -> Way) {
        self.add_within(Duration::ZERO, tickets, way);
    }

    fn add_within(&self, patience: Duration, tickets: impl IntoIterator<Item = Ticket>, way: impl Fn(&Ticket) -> Way) {
        let mut waiting = self.waiting.lock();
        for ticket in tickets {
            let key = (ticket.endpoint, way(&ticket));
            if let Some(earliest) = waiting.tickets.get_mut(&key) {
                *earliest = ticket.due_at.min(*earliest);
            } else if waiting.tickets.len() < MOST_WAITING {
                waiting.tickets.insert(key, ticket.due_at);
            } else {
                PROCESS.tickets_dropped.inc();
            }
            self.hasten(&mut waiting, patience);
        }
    }

    fn hasten(&self, waiting: &mut Waiting, patience: Duration) {
        if waiting.patience.is_none_or(|known| patience < known) {
            waiting.patience = Some(patience);
            self.hastened.notify_one();
        }
    }

    fn take(&self, now: Time) -> Vec<Message> {
        let Waiting { tickets, probes, .. } = std::mem::take(&mut *self.waiting.lock());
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

    /// How long the next message may wait, after a commit with so many deliveries to each endpoint.
    fn patience_after(tickets: &Tickets, counts: &[usize]) -> Option<Duration> {
        tickets.announce(counts.iter().flat_map(|count| vec![Ticket::for_all(EndpointId::mint()); *count]));
        tickets.waiting.lock().patience
    }

    #[test]
    fn a_flood_may_wait_but_nobody_else_waits_with_it() {
        let tickets = Tickets::default();
        assert_eq!(patience_after(&tickets, &[]), None);
        assert_eq!(patience_after(&tickets, &[FLOOD, 50]), Some(PATIENCE_IN_A_FLOOD));
        assert_eq!(patience_after(&tickets, &[50, 1]), Some(Duration::ZERO));
        assert_eq!(patience_after(&tickets, &[50]), Some(Duration::ZERO));
    }

    #[test]
    fn the_broker_is_told_at_once_what_the_own_dispatcher_has_no_room_for() {
        let (tickets, (lanes, mut heard)) = (Tickets::default(), mpsc::channel(1));
        tickets.announce_also_to(&lanes);
        assert_eq!(patience_after(&tickets, &[1, 50]), Some(PATIENCE_IF_SERVED_HERE));
        assert_eq!(patience_after(&tickets, &[1]), Some(Duration::ZERO));
        assert_eq!(heard.try_recv().unwrap().len(), 2);
        assert_eq!(tickets.take(Time::UNIX_EPOCH)[0].tickets.len(), 3);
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
