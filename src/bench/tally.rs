//! What was published and what has arrived. Publishers and receiver share a thread and a clock.

use tokio::time::Instant;

use super::options::Load;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Slot {
    Empty,
    Failed,
    /// With the microseconds since its event was published.
    Arrived(u32),
}

#[derive(Clone, Copy)]
struct Event {
    published: Instant,
    is_accepted: bool,
}

pub struct Tally {
    events: Vec<Event>,
    /// One for each event and endpoint.
    slots: Vec<Slot>,
    apps: usize,
    endpoints: usize,
    failure_share: f64,
    pub began: Instant,
    pub last_accepted: Instant,
    pub last_arrived: Instant,
    /// Of any attempt, failed and repeated ones too.
    pub last_heard: Instant,
    pub accepted: u64,
    pub refused: u64,
    pub arrived: u64,
    /// Deliveries of accepted events that are yet to arrive.
    pub awaited: u64,
    pub repeated: u64,
    pub failed_attempts: u64,
}

impl Tally {
    pub fn new(load: &Load, failure_share: f64) -> Self {
        let (now, events, endpoints) = (Instant::now(), load.events as usize, load.endpoints as usize);
        Self {
            events: vec![Event { published: now, is_accepted: false }; events],
            slots: vec![Slot::Empty; events * endpoints],
            apps: load.apps as usize,
            endpoints,
            failure_share,
            began: now,
            last_accepted: now,
            last_arrived: now,
            last_heard: now,
            accepted: 0,
            refused: 0,
            arrived: 0,
            awaited: 0,
            repeated: 0,
            failed_attempts: 0,
        }
    }

    pub fn publishing(&mut self, event: usize) {
        self.events[event].published = Instant::now();
    }

    /// Its deliveries may have come before the answer did.
    pub fn accept(&mut self, event: usize) {
        let slots = &self.slots[event * self.endpoints..][..self.endpoints];
        self.awaited += slots.iter().filter(|slot| !matches!(slot, Slot::Arrived(_))).count() as u64;
        self.events[event].is_accepted = true;
        self.accepted += 1;
        self.last_accepted = Instant::now();
    }

    /// Whether the attempt is to succeed, or none if there is no such delivery.
    pub fn attempt(&mut self, event: usize, endpoint: usize) -> Option<bool> {
        let Event { published, is_accepted } = *self.events.get(event).filter(|_| endpoint < self.endpoints)?;
        let (now, index) = (Instant::now(), event * self.endpoints + endpoint);
        self.last_heard = now;
        match self.slots[index] {
            Slot::Arrived(_) => self.repeated += 1,
            Slot::Empty if self.is_to_fail(event, endpoint) => {
                self.slots[index] = Slot::Failed;
                self.failed_attempts += 1;
                return Some(false);
            }
            Slot::Empty | Slot::Failed => {
                self.slots[index] = Slot::Arrived((now - published).as_micros().try_into().unwrap_or(u32::MAX));
                self.arrived += 1;
                self.awaited -= u64::from(is_accepted);
                self.last_arrived = now;
            }
        }
        Some(true)
    }

    /// Evenly over each endpoint's deliveries, and out of step with those of its neighbours.
    fn is_to_fail(&self, event: usize, endpoint: usize) -> bool {
        let turn = (event / self.apps + event % self.apps + endpoint) as f64;
        ((turn + 1.0) * self.failure_share).floor() > (turn * self.failure_share).floor()
    }

    /// Microseconds from publishing to arrival, shortest first.
    pub fn latencies(&self) -> Vec<u32> {
        let arrived = |slot: &Slot| if let Slot::Arrived(micros) = slot { Some(*micros) } else { None };
        let mut micros: Vec<_> = self.slots.iter().filter_map(arrived).collect();
        micros.sort_unstable();
        micros
    }
}
