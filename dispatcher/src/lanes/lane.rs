//! What a dispatcher remembers of one endpoint.

use std::time::Duration;

use hookhaul_shared::broker::Ticket;
use hookhaul_shared::model::{Limits, Time};
use hookhaul_shared::store::transitions::Answer;
use tokio::time::Instant;

use super::budget::{Share, Speed};
use crate::slots::{Feedback, Load};

const FIRST_WIDTH: usize = 8;
const NARROWEST: usize = 4;
const WIDEST: usize = 128;
const SMALL_PAYLOAD: usize = 4 << 10;
/// How often new work alone makes a lane ask whether its limits have changed.
const RECHECK_AFTER: Duration = Duration::from_secs(1);
/// The same for whether its batch has filled up.
const REGATHER_AFTER: Duration = Duration::from_millis(25);

pub struct Lane {
    /// Whether its last claim found it to have limits, and how many attempts they let it have under way.
    pub is_limited: bool,
    most_at_once: u32,
    is_batched: bool,
    /// Whether to claim even if it has that many.
    pub recheck: bool,
    pub answers: Vec<Answer>,
    /// Where to claim from. None while no work is known of.
    pub due_from: Option<Time>,
    /// Granted or in flight.
    pub held: Load,
    /// Attempts in flight that are already slow.
    pub lagging: usize,
    pub state: State,
    /// When it stops being starved or paused.
    pub alarm: Option<Instant>,
    pub last_used: Instant,
    /// Whether it has got work or was woken nearly alone, and has not been held for long since.
    pub flowing: bool,
    /// Whether the last claim left work behind. Only then is more width of any use.
    pub backlogged: bool,
    payload_bytes: usize,
    width: usize,
    last_answer: Speed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// It has no work, or no width to spare.
    Resting,
    Queued,
    Claiming,
    /// The budget had nothing for it. It tries again soon, or when one of its own slots frees.
    Starved,
    Paused,
}

impl Lane {
    pub fn new() -> Self {
        Self {
            is_limited: false,
            most_at_once: u32::MAX,
            is_batched: false,
            recheck: false,
            answers: Vec::new(),
            due_from: None,
            held: Load::default(),
            lagging: 0,
            state: State::Resting,
            alarm: None,
            last_used: Instant::now(),
            flowing: false,
            backlogged: false,
            payload_bytes: SMALL_PAYLOAD,
            width: FIRST_WIDTH,
            last_answer: Speed::New,
        }
    }

    /// There is work due from this time, which may be before the cursor.
    pub fn prompt(&mut self, due_at: Time) {
        self.due_from = Some(self.due_from.map_or(due_at, |from| from.min(due_at)));
    }

    /// An edit, which may have raised a limit, sends a ticket for all work. If that is lost, the sweep sends another.
    pub fn take_ticket(&mut self, ticket: Ticket) {
        self.prompt(ticket.due_at);
        if self.is_limited && (ticket.due_at == Time::UNIX_EPOCH || self.last_used.elapsed() >= RECHECK_AFTER) {
            self.recheck = true;
            if self.state == State::Paused {
                self.state = State::Resting;
            }
        } else if self.is_batched {
            self.recheck |= self.state == State::Claiming;
            self.alarm = self.alarm.min(Some(self.last_used + REGATHER_AFTER));
        }
    }

    /// None if it has none to keep.
    pub fn keep_to(&mut self, limits: Option<Limits>) {
        self.is_limited = limits.is_some();
        self.is_batched = limits.is_some_and(|limits| limits.batch.is_some());
        self.most_at_once = limits.and_then(|limits| limits.concurrency()).map_or(u32::MAX, i32::unsigned_abs);
    }

    /// Whether forgetting it would lose no more than what it has learnt, or than the sweep makes up for.
    pub fn is_at_rest(&self) -> bool {
        matches!(self.state, State::Resting | State::Paused) && self.held.slots == 0
    }

    pub fn share(&self) -> Share {
        Share { speed: if self.lagging > 0 { Speed::Slow } else { self.last_answer }, held: self.held }
    }

    pub fn can_claim(&self) -> bool {
        self.due_from.is_some() && self.wanted().0.slots > 0
    }

    /// What it would take, and the size to expect of a payload.
    pub fn wanted(&self) -> (Load, usize) {
        let allowed = (self.most_at_once as usize).saturating_sub(self.held.slots).max(self.recheck.into());
        let slots = self.width.saturating_sub(self.held.slots).min(allowed);
        (Load { slots, bytes: slots * self.payload_bytes * 2 }, self.payload_bytes)
    }

    pub fn expect_payloads_of(&mut self, bytes: usize) {
        self.payload_bytes = bytes.max(SMALL_PAYLOAD);
    }

    pub fn learn(&mut self, feedback: Feedback, was_slow: bool) {
        // A slow receiver that keeps answering may widen too: the budget holds it to its share.
        let width = match feedback {
            Feedback::Answered => self.width + usize::from(self.backlogged),
            Feedback::Pushback => self.width.saturating_sub(2),
            Feedback::TimedOut | Feedback::Late => self.width / 2,
            Feedback::Unknown => self.width,
        };
        self.width = width.clamp(NARROWEST, WIDEST);
        if !matches!(feedback, Feedback::Late | Feedback::Unknown) {
            self.last_answer = if was_slow || feedback == Feedback::TimedOut { Speed::Slow } else { Speed::Quick };
        }
    }
}

#[cfg(test)]
mod tests {
    use hookhaul_shared::model::EndpointId;

    use super::*;

    fn width_after(backlogged: bool, feedbacks: &[Feedback]) -> usize {
        let mut lane = Lane { backlogged, ..Lane::new() };
        feedbacks.iter().for_each(|feedback| lane.learn(*feedback, false));
        lane.wanted().0.slots
    }

    #[test]
    fn a_lane_widens_only_under_a_backlog_and_narrows_when_pushed_back() {
        assert_eq!(width_after(false, &[Feedback::Answered; 500]), FIRST_WIDTH);
        assert_eq!(width_after(true, &[Feedback::Answered; 500]), WIDEST);
        assert_eq!(width_after(true, &[Feedback::Pushback]), FIRST_WIDTH - 2);
        assert_eq!(width_after(true, &[Feedback::TimedOut; 5]), NARROWEST);
    }

    #[test]
    fn a_lane_at_its_limit_claims_only_to_learn_of_an_edit() {
        let (mut lane, endpoint) = (Lane { held: Load { slots: 1, bytes: 0 }, ..Lane::new() }, EndpointId::mint());
        lane.keep_to(Some(Limits { max_concurrency: Some(1), ..Limits::default() }));
        lane.last_used += Duration::from_hours(1);
        lane.take_ticket(Ticket { endpoint, due_at: Time::UNIX_EPOCH + Duration::from_secs(1) });
        assert!(!lane.can_claim());
        lane.take_ticket(Ticket::for_all(endpoint));
        assert!(lane.can_claim());
    }

    #[test]
    fn an_earlier_ticket_moves_the_cursor_back_and_a_later_one_does_not() {
        let mut lane = Lane::new();
        [5, 3, 9].into_iter().for_each(|second| lane.prompt(Time::UNIX_EPOCH + Duration::from_secs(second)));
        assert_eq!(lane.due_from, Some(Time::UNIX_EPOCH + Duration::from_secs(3)));
    }
}
