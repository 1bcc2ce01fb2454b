//! Guards through which an attempt reports to its lane. They report when dropped, so not even a
//! panic can leak a slot.

use std::ops::{AddAssign, SubAssign};
use std::time::Duration;

use hookhaul_shared::broker::Ticket;
use hookhaul_shared::model::EndpointId;
use hookhaul_shared::retry::Verdict;
use hookhaul_shared::store::transitions::{Answer, Lease};
use tokio::sync::mpsc::UnboundedSender;

/// An answer that takes longer than this is slow.
pub const SLOW: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Load {
    pub slots: usize,
    pub bytes: usize,
}

impl AddAssign for Load {
    fn add_assign(&mut self, other: Self) {
        self.slots += other.slots;
        self.bytes += other.bytes;
    }
}

impl SubAssign for Load {
    fn sub_assign(&mut self, other: Self) {
        self.slots -= other.slots;
        self.bytes -= other.bytes;
    }
}

/// What an attempt says about how hard to push.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Feedback {
    Answered,
    /// The receiver asked for less, or refused the connection.
    Pushback,
    TimedOut,
    /// We were too slow to start it, and gave it back.
    Late,
    Unknown,
}

impl Feedback {
    pub fn of(verdict: Verdict, timed_out: bool) -> Self {
        match verdict {
            Verdict::Unreachable if timed_out => Self::TimedOut,
            Verdict::Unreachable | Verdict::Answered { status: 429 | 503, .. } => Self::Pushback,
            Verdict::Answered { .. } | Verdict::Accepted => Self::Answered,
            Verdict::Forbidden => Self::Unknown,
        }
    }
}

pub enum Report {
    Lagging(EndpointId),
    Finished { ticket: Ticket, bytes: usize, feedback: Feedback, lagged: bool, answer: Option<Answer> },
    Recorded { ticket: Ticket, lease: Lease },
}

/// An attempt's place in its lane, until the receiver is done with it.
pub struct LaneSlot {
    pub feedback: Feedback,
    /// Set if the endpoint's next delivery may be waiting for this one.
    pub answer: Option<Answer>,
    ticket: Ticket,
    bytes: usize,
    lagged: bool,
    reports: UnboundedSender<Report>,
    slot: Option<Slot>,
}

/// An attempt's place in the dispatcher, until its outcome is recorded.
pub struct Slot {
    ticket: Ticket,
    lease: Lease,
    reports: UnboundedSender<Report>,
}

impl LaneSlot {
    pub fn new(ticket: Ticket, lease: Lease, bytes: usize, reports: &UnboundedSender<Report>) -> Self {
        let slot = Some(Slot { ticket, lease, reports: reports.clone() });
        Self { feedback: Feedback::Unknown, answer: None, ticket, bytes, lagged: false, reports: reports.clone(), slot }
    }

    pub fn report_lagging(&mut self) {
        self.lagged = true;
        let _ = self.reports.send(Report::Lagging(self.ticket.endpoint));
    }

    pub fn finish(mut self) -> Option<Slot> {
        self.slot.take()
    }
}

impl Drop for LaneSlot {
    fn drop(&mut self) {
        let Self { ticket, bytes, feedback, lagged, .. } = *self;
        let _ = self.reports.send(Report::Finished { ticket, bytes, feedback, lagged, answer: self.answer.take() });
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let _ = self.reports.send(Report::Recorded { ticket: self.ticket, lease: self.lease });
    }
}
