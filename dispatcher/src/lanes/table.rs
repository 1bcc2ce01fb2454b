//! All lanes, with the budget, the queues and the alarms kept true to them.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use hookhaul_shared::broker::Ticket;
use hookhaul_shared::model::EndpointId;
use tokio::time::Instant;

use super::budget::{Budget, Speed};
use super::lane::{Lane, State};
use super::queue::{Kind, Queue};
use crate::slots::Load;

/// About 25 MiB. Past it lanes at rest are forgotten, and then tickets are dropped: the sweep makes up for both.
const MOST_LANES: usize = 110_000;
const MAKE_ROOM_EVERY: Duration = Duration::from_secs(1);
const STARVED_FOR: Duration = Duration::from_millis(25);
/// Lanes that are woken this many at once wait behind each other, not in front of everybody else.
const FLOOD: usize = 32;
const CROWD: usize = 500;

pub struct Table {
    pub budget: Budget,
    lanes: HashMap<EndpointId, Lane>,
    open: Queue,
    limited: Queue,
    alarms: BTreeSet<(Instant, EndpointId)>,
    starved: usize,
    next_clearing: Instant,
}

impl Table {
    pub fn new(capacity: Load) -> Self {
        Self {
            budget: Budget::new(capacity),
            lanes: HashMap::new(),
            open: Queue::default(),
            limited: Queue::default(),
            alarms: BTreeSet::new(),
            starved: 0,
            next_clearing: Instant::now(),
        }
    }

    pub fn len(&self) -> usize {
        self.lanes.len()
    }

    /// Every change to a lane goes through here.
    pub fn change<T>(&mut self, endpoint: EndpointId, change: impl FnOnce(&mut Lane) -> T) -> T {
        let lane = self.lanes.entry(endpoint).or_insert_with(Lane::new);
        let old_alarm = lane.alarm;
        self.budget.remove(lane.share());
        self.starved -= usize::from(lane.state == State::Starved);
        let changed = change(lane);
        self.budget.add(lane.share());
        self.starved += usize::from(lane.state == State::Starved);

        lane.alarm = lane.alarm.filter(|_| matches!(lane.state, State::Starved | State::Paused));
        if lane.alarm != old_alarm {
            if let Some(at) = old_alarm {
                self.alarms.remove(&(at, endpoint));
            }
            self.alarms.extend(lane.alarm.map(|at| (at, endpoint)));
        }
        if lane.state == State::Resting && lane.can_claim() {
            lane.state = State::Queued;
            if lane.is_limited { &mut self.limited } else { &mut self.open }.push(endpoint, lane.flowing);
        }
        changed
    }

    pub fn take_tickets(&mut self, tickets: Vec<Ticket>) {
        let is_flood = tickets.len() >= FLOOD;
        for ticket in tickets {
            if self.lanes.len() < MOST_LANES || self.lanes.contains_key(&ticket.endpoint) || self.make_room() {
                self.change(ticket.endpoint, |lane| {
                    lane.flowing |= !is_flood && lane.state != State::Paused;
                    lane.take_ticket(ticket);
                });
            }
        }
    }

    /// The next lane in line that the budget has something for.
    pub fn next_grant(&mut self, kind: Kind) -> Option<(EndpointId, Load)> {
        loop {
            let endpoint = if kind == Kind::Limited { &mut self.limited } else { &mut self.open }.pop()?;
            let Some(lane) = self.lanes.get(&endpoint) else { continue };
            let (wanted, payload_bytes) = lane.wanted();
            if let Some(grant) = self.budget.grant(lane.share(), wanted, payload_bytes) {
                return Some((endpoint, grant));
            }
            // The more lanes wait, the less often each asks, or asking would be all that gets done.
            let crowd = if lane.share().speed == Speed::Quick { 0 } else { self.starved / CROWD };
            let until = Instant::now() + STARVED_FOR * (1 + crowd as u32);
            self.change(endpoint, |lane| (lane.state, lane.alarm) = (State::Starved, Some(until)));
        }
    }

    pub fn next_alarm(&self) -> Option<Instant> {
        self.alarms.first().map(|(at, _)| *at)
    }

    pub fn ring_alarms(&mut self) {
        let now = Instant::now();
        while let Some(&(at, endpoint)) = self.alarms.first()
            && at <= now
        {
            self.change(endpoint, |lane| lane.state = State::Resting);
        }
    }

    pub fn take_known_work(&mut self) -> impl Iterator<Item = Ticket> {
        self.lanes.iter_mut().filter_map(|(&endpoint, lane)| Some(Ticket { endpoint, due_at: lane.due_from.take()? }))
    }

    pub fn forget_idle_for(&mut self, time: Duration) {
        self.forget(|lane| lane.state == State::Resting && lane.last_used.elapsed() >= time);
        self.lanes.shrink_to(2 * self.lanes.len());
    }

    /// Idle lanes go first, then those that are paused for long.
    fn make_room(&mut self) -> bool {
        let now = Instant::now();
        if now >= self.next_clearing {
            self.next_clearing = now + MAKE_ROOM_EVERY;
            self.forget(|lane| lane.state == State::Resting);
            if self.lanes.len() > MOST_LANES / 20 * 19 {
                self.forget(|lane| lane.alarm > Some(now + Duration::from_secs(10)));
            }
        }
        self.lanes.len() < MOST_LANES
    }

    fn forget(&mut self, is_spare: impl Fn(&Lane) -> bool) {
        let spare = self.lanes.extract_if(|_, lane| lane.is_at_rest() && lane.answers.is_empty() && is_spare(lane));
        for alarm in spare.filter_map(|(endpoint, lane)| Some((lane.alarm?, endpoint))) {
            self.alarms.remove(&alarm);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lane_that_is_woken_alone_does_not_wait_behind_a_flood() {
        let (mut table, quiet) = (Table::new(Load { slots: 256, bytes: 1 << 20 }), EndpointId::mint());
        table.take_tickets((0..1000).map(|_| Ticket::for_all(EndpointId::mint())).collect());
        table.take_tickets(vec![Ticket::for_all(quiet)]);
        assert!((0..2).filter_map(|_| table.next_grant(Kind::Open)).any(|(endpoint, _)| endpoint == quiet));
    }

    #[test]
    fn lanes_and_alarms_are_bounded_and_paused_lanes_make_way() {
        let (mut table, later) =
            (Table::new(Load { slots: 256, bytes: 1 << 20 }), Instant::now() + Duration::from_hours(1));
        for _ in 0..=MOST_LANES {
            table.take_tickets(vec![Ticket::for_all(EndpointId::mint())]);
            let (endpoint, _) = table.next_grant(Kind::Open).expect("the newcomer has a lane");
            table.change(endpoint, |lane| (lane.state, lane.alarm) = (State::Paused, Some(later)));
        }
        assert_eq!((table.len(), table.alarms.len()), (1, 1));
    }
}
