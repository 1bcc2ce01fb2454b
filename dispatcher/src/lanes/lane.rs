//! What a dispatcher remembers of one endpoint.

use std::sync::Arc;
use std::time::Duration;

use hookhaul_shared::model::Time;
use hookhaul_shared::retry::Verdict;
use tokio::time::Instant;

use super::budget::{Load, Share, Standing};
use crate::target::Target;

/// An answer that takes longer than this is slow.
pub const SLOW: Duration = Duration::from_secs(1);

const FIRST_WIDTH: usize = 8;
const NARROWEST: usize = 4;
const WIDEST: usize = 128;
const SMALL_PAYLOAD: usize = 4 << 10;

/// What an attempt says about how hard to push.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    Answered,
    /// The receiver asked for less, or refused the connection.
    Pushback,
    TimedOut,
    /// We were too slow to start it, and gave it back.
    Late,
    Unknown,
}

impl Pace {
    pub fn of(verdict: Verdict, timed_out: bool) -> Self {
        match verdict {
            Verdict::Unreachable if timed_out => Self::TimedOut,
            Verdict::Unreachable | Verdict::Answered { status: 429 | 503, .. } => Self::Pushback,
            Verdict::Answered { .. } => Self::Answered,
            Verdict::Forbidden => Self::Unknown,
        }
    }
}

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
    last_answer: Standing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// It has no work, or no width to spare.
    Resting,
    InLine,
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
            last_answer: Standing::New,
        }
    }

    /// There is work due from this time, which may be before the cursor.
    pub fn prompt(&mut self, due_at: Time) {
        self.due_from = Some(self.due_from.map_or(due_at, |from| from.min(due_at)));
    }

    pub fn share(&self) -> Share {
        Share { standing: if self.lagging > 0 { Standing::Slow } else { self.last_answer }, held: self.held }
    }

    pub fn is_limited(&self) -> bool {
        self.target.as_ref().is_some_and(|target| target.has_limits_to_keep())
    }

    pub fn can_claim(&self) -> bool {
        self.due_from.is_some() && self.held.slots < self.width
    }

    /// What it would take, and the size to expect of a payload.
    pub fn appetite(&self) -> (Load, usize) {
        let slots = self.width.saturating_sub(self.held.slots);
        (Load { slots, bytes: slots * self.payload_bytes * 2 }, self.payload_bytes)
    }

    pub fn expect_payloads_of(&mut self, bytes: usize) {
        self.payload_bytes = bytes.max(SMALL_PAYLOAD);
    }

    pub fn learn(&mut self, pace: Pace, was_slow: bool) {
        // A slow receiver that keeps answering may widen too: the budget holds it to its share.
        let width = match pace {
            Pace::Answered => self.width + usize::from(self.backlogged),
            Pace::Pushback => self.width.saturating_sub(2),
            Pace::TimedOut | Pace::Late => self.width / 2,
            Pace::Unknown => self.width,
        };
        self.width = width.clamp(NARROWEST, WIDEST);
        if !matches!(pace, Pace::Late | Pace::Unknown) {
            self.last_answer = if was_slow || pace == Pace::TimedOut { Standing::Slow } else { Standing::Quick };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn width_after(backlogged: bool, paces: &[Pace]) -> usize {
        let mut lane = Lane { backlogged, ..Lane::new() };
        paces.iter().for_each(|pace| lane.learn(*pace, false));
        lane.appetite().0.slots
    }

    #[test]
    fn a_lane_widens_only_under_a_backlog_and_narrows_when_pushed_back() {
        assert_eq!(width_after(false, &[Pace::Answered; 500]), FIRST_WIDTH);
        assert_eq!(width_after(true, &[Pace::Answered; 500]), WIDEST);
        assert_eq!(width_after(true, &[Pace::Pushback]), FIRST_WIDTH - 2);
        assert_eq!(width_after(true, &[Pace::TimedOut; 5]), NARROWEST);
    }

    #[test]
    fn an_earlier_ticket_moves_the_cursor_back_and_a_later_one_does_not() {
        let mut lane = Lane::new();
        [5, 3, 9].into_iter().for_each(|second| lane.prompt(Time::UNIX_EPOCH + Duration::from_secs(second)));
        assert_eq!(lane.due_from, Some(Time::UNIX_EPOCH + Duration::from_secs(3)));
    }
}
