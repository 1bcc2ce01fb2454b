//! A lane for each busy endpoint, served in turn. One task owns them all, so nothing here is locked.
//! Only what can start at once is claimed: a backlog stays in PostgreSQL, where any dispatcher can take it.

mod budget;
mod lane;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use hookhaul_shared::broker::Ticket;
use hookhaul_shared::context::Context;
use hookhaul_shared::model::{EndpointId, Time};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, interval, sleep_until};

use self::budget::{Budget, Speed};
use self::lane::{Lane, State};
use crate::attempt::Attempter;
use crate::claiming::{Claimer, Turn};
use crate::metrics::METRICS;
use crate::slots::{LaneSlot, Load, Report};

const BYTES_IN_FLIGHT: usize = 48 << 20;
/// Of each kind, so that one slow claim holds up nobody.
const CLAIMS_AT_ONCE: usize = 2;
const SLOTS_PER_CLAIM: usize = 1024;
const STARVED_FOR: Duration = Duration::from_millis(25);
const CROWD: usize = 500;
const FORGET_AFTER: Duration = Duration::from_mins(5);

/// Lanes waiting to claim, and the claims under way for them.
#[derive(Default)]
struct ClaimQueue {
    waiting: VecDeque<EndpointId>,
    claims: JoinSet<Vec<Turn>>,
}

pub struct Lanes {
    context: Context,
    claimer: Arc<Claimer>,
    attempter: Arc<Attempter>,
    lanes: HashMap<EndpointId, Lane>,
    budget: Budget,
    open: ClaimQueue,
    limited: ClaimQueue,
    alarms: BinaryHeap<Reverse<(Instant, EndpointId, bool)>>,
    reports: (mpsc::UnboundedSender<Report>, mpsc::UnboundedReceiver<Report>),
}

impl Lanes {
    pub fn new(context: Context, claimer: Claimer, attempter: Attempter, slots: usize) -> Self {
        Self {
            context,
            claimer: Arc::new(claimer),
            attempter: Arc::new(attempter),
            lanes: HashMap::new(),
            budget: Budget::new(Load { slots, bytes: BYTES_IN_FLIGHT }),
            open: ClaimQueue::default(),
            limited: ClaimQueue::default(),
            alarms: BinaryHeap::new(),
            reports: mpsc::unbounded_channel(),
        }
    }

    /// Runs until `tickets` closes and everything in flight is recorded.
    pub async fn run(mut self, mut tickets: mpsc::Receiver<Vec<Ticket>>) -> anyhow::Result<()> {
        let mut housekeeping = interval(FORGET_AFTER / 5);
        let mut reports = Vec::new();
        let mut open = true;
        while open || self.budget.used.slots > 0 {
            let alarm = self.alarms.peek().map(|Reverse((at, ..))| *at);
            tokio::select! {
                received = tickets.recv(), if open => match received {
                    Some(tickets) => tickets.into_iter().for_each(|ticket| self.prompt(ticket)),
                    None => open = false,
                },
                _ = self.reports.1.recv_many(&mut reports, 4096) => reports.drain(..).for_each(|report| self.take_report(report)),
                Some(turns) = self.open.claims.join_next() => turns?.into_iter().for_each(|turn| self.start_attempts(turn)),
                Some(turns) = self.limited.claims.join_next() => turns?.into_iter().for_each(|turn| self.start_attempts(turn)),
                () = async { sleep_until(alarm.unwrap_or_else(Instant::now)).await }, if alarm.is_some() => self.ring_alarms(),
                _ = housekeeping.tick() => self.forget_idle_lanes(),
            }
            if self.context.stop.is_cancelled() {
                self.hand_over();
            } else {
                self.start_claims(false);
                self.start_claims(true);
            }
            METRICS.slots_in_use.set(self.budget.used.slots as i64);
            METRICS.in_flight_bytes.set(self.budget.used.bytes as i64);
            METRICS.lanes.set(self.lanes.len() as i64);
        }
        Ok(())
    }

    /// Every change to a lane goes through here, which keeps the budget and the queues true to it.
    fn change<T>(&mut self, endpoint: EndpointId, change: impl FnOnce(&mut Lane) -> T) -> T {
        let lane = self.lanes.entry(endpoint).or_insert_with(Lane::new);
        self.budget.remove(lane.share());
        let changed = change(lane);
        self.budget.add(lane.share());
        if lane.state == State::Resting && lane.can_claim() {
            lane.state = State::Queued;
            let queue = if lane.is_limited() { &mut self.limited } else { &mut self.open };
            queue.waiting.push_back(endpoint);
        }
        changed
    }

    fn prompt(&mut self, ticket: Ticket) {
        self.change(ticket.endpoint, |lane| lane.prompt(ticket.due_at));
    }

    fn take_report(&mut self, report: Report) {
        match report {
            Report::Lagging(endpoint) => self.change(endpoint, |lane| lane.lagging += 1),
            Report::Finished { endpoint, bytes, feedback, lagged } => {
                self.change(endpoint, |lane| {
                    lane.held -= Load { slots: 1, bytes };
                    lane.lagging -= usize::from(lagged);
                    lane.learn(feedback, lagged);
                    if lane.state == State::Starved {
                        lane.state = State::Resting;
                    }
                });
                self.budget.used.slots += 1;
            }
            Report::Recorded(endpoint) => {
                self.budget.used.slots -= 1;
                // Whoever was refused for lack of concurrency counts on the finisher to claim next.
                let target = self.lanes.get(&endpoint).map(|lane| lane.target.as_ref());
                if target.flatten().is_none_or(|target| target.limits.concurrency().is_some()) {
                    self.prompt(Ticket::for_all(endpoint));
                }
            }
        }
    }

    fn queue(&mut self, limited: bool) -> &mut ClaimQueue {
        if limited { &mut self.limited } else { &mut self.open }
    }

    fn start_claims(&mut self, limited: bool) {
        let most_slots = if limited { 1 } else { SLOTS_PER_CLAIM };
        while self.queue(limited).claims.len() < CLAIMS_AT_ONCE {
            let (mut turns, mut slots) = (Vec::new(), 0);
            while slots < most_slots
                && let Some(endpoint) = self.queue(limited).waiting.pop_front()
            {
                let Some(turn) = self.grant_turn(endpoint) else { continue };
                slots += turn.grant.slots;
                turns.push(turn);
            }
            if turns.is_empty() {
                return;
            }
            let claim = self.claimer.clone().take_turns(turns);
            self.queue(limited).claims.spawn(claim);
        }
    }

    fn grant_turn(&mut self, endpoint: EndpointId) -> Option<Turn> {
        let lane = self.lanes.get(&endpoint)?;
        let (wanted, payload_bytes) = lane.wanted();
        let Some(grant) = self.budget.grant(lane.share(), wanted, payload_bytes) else {
            // The more lanes wait, the less often each asks, or asking would be all that gets done.
            let crowd = if lane.share().speed == Speed::Quick { 0 } else { self.alarms.len() / CROWD };
            self.hold_back(endpoint, State::Starved, STARVED_FOR * (1 + crowd as u32));
            return None;
        };
        self.change(endpoint, |lane| {
            lane.state = State::Claiming;
            lane.held += grant;
            lane.last_used = Instant::now();
            Some(Turn::new(endpoint, lane.target.clone(), grant, lane.due_from.take().unwrap_or(Time::UNIX_EPOCH)))
        })
    }

    fn start_attempts(&mut self, turn: Turn) {
        let Turn { endpoint, target, grant, due_from, jobs, too_big, pause } = turn;
        let sizes = || jobs.iter().map(|job| job.delivery.payload_bytes as usize);
        if let Some(pause) = pause {
            self.hold_back(endpoint, State::Paused, pause);
        }
        let speed = self.change(endpoint, |lane| {
            lane.held -= grant;
            lane.held += Load { slots: jobs.len(), bytes: sizes().sum() };
            lane.target.clone_from(&target);
            lane.backlogged = jobs.len() == grant.slots;
            sizes().chain(too_big).max().into_iter().for_each(|bytes| lane.expect_payloads_of(bytes));
            due_from.into_iter().for_each(|due_from| lane.prompt(due_from));
            if lane.state == State::Claiming {
                lane.state = State::Resting;
            }
            lane.share().speed
        });

        let Some(target) = target else { return };
        let (now, delay_is_ours) = (Utc::now(), speed != Speed::Slow && !target.limits.any());
        for job in jobs {
            if delay_is_ours && job.delivery.attempt_number == 0 {
                METRICS.first_attempt_delay.observe((now - job.lease.ticket.due_at).as_seconds_f64().max(0.0));
            }
            let slot = LaneSlot::new(endpoint, job.delivery.payload_bytes as usize, &self.reports.0);
            tokio::spawn(self.attempter.clone().run(target.clone(), job, slot));
        }
    }

    fn hold_back(&mut self, endpoint: EndpointId, state: State, duration: Duration) {
        self.change(endpoint, |lane| lane.state = state);
        self.alarms.push(Reverse((Instant::now() + duration, endpoint, state == State::Paused)));
    }

    fn ring_alarms(&mut self) {
        let now = Instant::now();
        while let Some(&Reverse((at, endpoint, paused))) = self.alarms.peek()
            && at <= now
        {
            self.alarms.pop();
            self.change(endpoint, |lane| {
                if lane.state == if paused { State::Paused } else { State::Starved } {
                    lane.state = State::Resting;
                }
            });
        }
    }

    /// Tells the other dispatchers of the work that this one knows of and will not claim.
    fn hand_over(&mut self) {
        let known = self
            .lanes
            .iter_mut()
            .filter_map(|(&endpoint, lane)| Some(Ticket { endpoint, due_at: lane.due_from.take()? }));
        self.context.tickets.send(known);
    }

    fn forget_idle_lanes(&mut self) {
        self.lanes.retain(|_, lane| {
            lane.state != State::Resting || lane.held.slots > 0 || lane.last_used.elapsed() < FORGET_AFTER
        });
    }
}
