//! What a dispatcher remembers of one endpoint.

use std::sync::Arc;

use hookhaul_shared::model::Time;
use tokio::time::Instant;

use super::budget::{Share, Speed};
use crate::slots::{Feedback, Load};
use crate::target::Target;

const FIRST_WIDTH: usize = 8;
const NARROWEST: usize = 4;
const WIDEST: usize = 128;
const SMALL_PAYLOAD: usize = 4 << 10;

pub struct Lane {
    pub target: Option<Arc<Target>>,
    /// Where to claim from. None while no work is known of.
    pub due_from: Option<Time>,
    /// Granted or in flight.
    pub held: Load,
    /// Attempts in flight that are already slow.
    pub lagging: usize,
    pub state: State,
    pub last_used: Instant,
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
            target: None,
            due_from: None,
            held: Load::default(),
            lagging: 0,
            state: State::Resting,
            last_used: Instant::now(),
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

    pub fn share(&self) -> Share {
        Share { speed: if self.lagging > 0 { Speed::Slow } else { self.last_answer }, held: self.held }
    }

    pub fn is_limited(&self) -> bool {
        self.target.as_ref().is_some_and(|target| target.has_limits_to_keep())
    }

    pub fn can_claim(&self) -> bool {
        self.due_from.is_some() && self.held.slots < self.width
    }

    /// What it would take, and the size to expect of a payload.
    pub fn wanted(&self) -> (Load, usize) {
        let slots = self.width.saturating_sub(self.held.slots);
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
    use std::time::Duration;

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
    fn an_earlier_ticket_moves_the_cursor_back_and_a_later_one_does_not() {
        let mut lane = Lane::new();
        [5, 3, 9].into_iter().for_each(|second| lane.prompt(Time::UNIX_EPOCH + Duration::from_secs(second)));
        assert_eq!(lane.due_from, Some(Time::UNIX_EPOCH + Duration::from_secs(3)));
    }
}
