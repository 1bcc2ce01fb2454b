//! A lane for each busy endpoint, served in turn. One task owns them all, so nothing here is locked.
//! Only what can start at once is claimed: a backlog stays in PostgreSQL, where any dispatcher can take it.

mod budget;
mod lane;
mod queue;
mod table;
mod targets;

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use hookhaul_shared::broker::Ticket;
use hookhaul_shared::context::Context;
use hookhaul_shared::model::endpoint::Batch;
use hookhaul_shared::model::{EndpointId, Time};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, interval, sleep_until};

use self::budget::Speed;
use self::lane::State;
use self::queue::Kind;
use self::table::Table;
use self::targets::Targets;
use crate::attempt::Attempter;
use crate::claiming::{Claimer, Job, Turn};
use crate::metrics::METRICS;
use crate::slots::{LaneSlot, Load, Report};

const BYTES_IN_FLIGHT: usize = 48 << 20;
/// Of each kind, so that one slow claim holds up nobody.
const CLAIMS_AT_ONCE: usize = 2;
const SLOTS_PER_CLAIM: usize = 1024;
/// These are claimed one after another, and the first has to start within its margin.
const LIMITED_LANES_PER_CLAIM: usize = 48;
/// Loading an endpoint costs more than claiming for it, and the others in the claim wait for that.
const LOADS_PER_CLAIM: usize = 64;
const LONG_PAUSE: Duration = Duration::from_secs(2);
const FORGET_AFTER: Duration = Duration::from_mins(5);

pub struct Lanes {
    context: Context,
    claimer: Arc<Claimer>,
    attempter: Arc<Attempter>,
    table: Table,
    targets: Targets,
    open_claims: JoinSet<Vec<Turn>>,
    limited_claims: JoinSet<Vec<Turn>>,
    reports: (mpsc::UnboundedSender<Report>, mpsc::UnboundedReceiver<Report>),
}

impl Lanes {
    pub fn new(context: Context, claimer: Claimer, attempter: Attempter, slots: usize) -> Self {
        Self {
            context,
            claimer: Arc::new(claimer),
            attempter: Arc::new(attempter),
            table: Table::new(Load { slots, bytes: BYTES_IN_FLIGHT }),
            targets: Targets::default(),
            open_claims: JoinSet::new(),
            limited_claims: JoinSet::new(),
            reports: mpsc::unbounded_channel(),
        }
    }

    /// Runs until `tickets` closes and everything in flight is recorded.
    pub async fn run(mut self, mut tickets: mpsc::Receiver<Vec<Ticket>>) -> anyhow::Result<()> {
        let mut housekeeping = interval(FORGET_AFTER);
        let mut reports = Vec::new();
        let mut open = true;
        while open || self.table.budget.used.slots > 0 {
            let alarm = self.table.next_alarm();
            tokio::select! {
                received = tickets.recv(), if open => match received {
                    Some(tickets) => self.table.take_tickets(tickets),
                    None => open = false,
                },
                _ = self.reports.1.recv_many(&mut reports, 4096) => reports.drain(..).for_each(|report| self.take_report(report)),
                Some(turns) = self.open_claims.join_next() => turns?.into_iter().for_each(|turn| self.start_attempts(turn)),
                Some(turns) = self.limited_claims.join_next() => turns?.into_iter().for_each(|turn| self.start_attempts(turn)),
                () = async { sleep_until(alarm.unwrap_or_else(Instant::now)).await }, if alarm.is_some() => self.table.ring_alarms(),
                _ = housekeeping.tick() => {
                    self.table.forget_idle_for(FORGET_AFTER);
                    self.targets.age();
                }
            }
            if self.context.stop.is_cancelled() {
                // The other dispatchers are told of the work that this one knows of and will not claim.
                self.context.tickets.send(self.table.take_known_work());
            } else {
                self.start_claims(Kind::Open);
                self.start_claims(Kind::Limited);
            }
            METRICS.slots_in_use.set(self.table.budget.used.slots as i64);
            METRICS.in_flight_bytes.set(self.table.budget.used.bytes as i64);
            METRICS.lanes.set(self.table.len() as i64);
        }
        Ok(())
    }

    fn take_report(&mut self, report: Report) {
        match report {
            Report::Lagging(endpoint) => self.table.change(endpoint, |lane| lane.lagging += 1),
            Report::Finished { ticket, bytes, feedback, lagged, answer } => {
                self.table.change(ticket.endpoint, |lane| {
                    lane.held -= Load { slots: 1, bytes };
                    lane.lagging -= usize::from(lagged);
                    lane.learn(feedback, lagged);
                    if let Some(answer) = answer {
                        lane.answers.push(answer);
                        lane.prompt(ticket.due_at);
                    }
                    if lane.state == State::Starved {
                        lane.state = State::Resting;
                    }
                });
                self.table.budget.used.slots += 1;
            }
            Report::Recorded { ticket, lease } => {
                self.table.budget.used.slots -= 1;
                // Whoever was refused because of this attempt counts on us to claim next.
                self.table.change(ticket.endpoint, |lane| {
                    if let Some(index) = lane.answers.iter().position(|answer| answer.lease == lease) {
                        lane.answers.swap_remove(index);
                        lane.prompt(ticket.due_at);
                    }
                    if lane.answers.is_empty() {
                        lane.answers = Vec::new();
                    }
                });
            }
        }
    }

    fn claims(&mut self, kind: Kind) -> &mut JoinSet<Vec<Turn>> {
        match kind {
            Kind::Open => &mut self.open_claims,
            Kind::Limited => &mut self.limited_claims,
        }
    }

    fn start_claims(&mut self, kind: Kind) {
        let most_lanes = if kind == Kind::Limited { LIMITED_LANES_PER_CLAIM } else { usize::MAX };
        while self.claims(kind).len() < CLAIMS_AT_ONCE {
            let (mut turns, mut slots, mut loads) = (Vec::new(), 0, 0);
            while slots < SLOTS_PER_CLAIM
                && turns.len() < most_lanes
                && loads < LOADS_PER_CLAIM
                && let Some((endpoint, grant)) = self.table.next_grant(kind)
            {
                slots += grant.slots;
                let turn = self.begin_turn(endpoint, grant);
                loads += usize::from(turn.target.is_none());
                turns.push(turn);
            }
            if turns.is_empty() {
                return;
            }
            let claim = self.claimer.clone().take_turns(turns, kind == Kind::Limited);
            self.claims(kind).spawn(claim);
        }
    }

    fn begin_turn(&mut self, endpoint: EndpointId, grant: Load) -> Turn {
        let target = self.targets.take(endpoint);
        self.table.change(endpoint, |lane| {
            lane.state = State::Claiming;
            lane.held += grant;
            lane.recheck = false;
            lane.last_used = Instant::now();
            Turn::new(endpoint, target, grant, lane.due_from.take().unwrap_or(Time::UNIX_EPOCH), lane.answers.clone())
        })
    }

    fn start_attempts(&mut self, turn: Turn) {
        let Turn { endpoint, target, grant, due_from, jobs, too_big, paused_until, .. } = turn;
        let is_batch = !jobs.is_empty() && target.as_ref().is_some_and(|target| target.limits.batch.is_some());
        let requests: Vec<Vec<Job>> =
            if is_batch { vec![jobs] } else { jobs.into_iter().map(|job| vec![job]).collect() };
        let beside_payload = if is_batch { Batch::BYTES_PER_EVENT } else { 0 };
        let size = |jobs: &Vec<Job>| {
            jobs.iter().map(|job| job.delivery.payload_bytes as usize + beside_payload).sum::<usize>()
        };
        let sizes = || requests.iter().map(size);
        let speed = self.table.change(endpoint, |lane| {
            lane.held -= grant;
            lane.held += Load { slots: requests.len(), bytes: sizes().sum() };
            lane.keep_to(target.as_ref().filter(|target| target.has_limits_to_keep()).map(|target| target.limits));
            lane.backlogged = is_batch || requests.len() == grant.slots;
            lane.flowing = (lane.flowing || !requests.is_empty()) && paused_until < Some(Instant::now() + LONG_PAUSE);
            sizes().chain(too_big).max().into_iter().for_each(|bytes| lane.expect_payloads_of(bytes));
            due_from.into_iter().for_each(|due_from| lane.prompt(due_from));
            // An edit that came during the claim may have made the pause too long.
            lane.alarm = paused_until.filter(|_| !lane.recheck);
            lane.state = if lane.alarm.is_some() { State::Paused } else { State::Resting };
            lane.share().speed
        });

        let Some(target) = target else { return };
        let (now, delay_is_ours) = (Utc::now(), speed != Speed::Slow && !target.limits.any());
        for jobs in requests {
            let Job { delivery, lease, .. } = &jobs[0];
            if delay_is_ours && delivery.attempt_number == 0 {
                METRICS.first_attempt_delay.observe((now - lease.ticket.due_at).as_seconds_f64().max(0.0));
            }
            let slot = LaneSlot::new(lease.ticket, lease.lease, size(&jobs), &self.reports.0);
            tokio::spawn(self.attempter.clone().run(target.clone(), jobs, slot));
        }
        self.targets.keep(target);
    }
}
