//! What became of an event.

use std::time::Duration;

use chrono::Utc;
use hookhaul_shared::advice::{SCRIPT_FAILED, SCRIPT_NOT_RUN};
use hookhaul_shared::model::{Attempt, Time};
use hookhaul_shared::retry::Verdict;
use hookhaul_shared::scripts::Fault;
use tokio::time::Instant;

use crate::sinks::Receipt;

#[derive(Clone)]
pub struct Sent {
    pub attempt: Attempt,
    pub verdict: Verdict,
    /// What kept it from being answered, in the words that analytics count by.
    pub failure: Option<&'static str>,
    pub took: Duration,
}

impl Sent {
    pub(super) fn new(receipt: Receipt, url: Option<String>, started_at: Time, started: Instant) -> Self {
        let took = receipt.settled_at - started;
        let attempt = Attempt {
            url,
            http_status: if let Verdict::Answered { status, .. } = receipt.verdict {
                Some(status.into())
            } else {
                None
            },
            response_headers: receipt.headers,
            response_body: receipt.body,
            ..Attempt::unanswered(started_at, took.as_millis() as i32, receipt.error)
        };
        Self { attempt, verdict: receipt.verdict, failure: receipt.failure, took }
    }
}

impl From<Fault> for Sent {
    fn from(fault: Fault) -> Self {
        let (verdict, kind) = match fault {
            Fault::Script(_) => (Verdict::Forbidden, SCRIPT_FAILED),
            Fault::Runner(_) => (Verdict::Unreachable, SCRIPT_NOT_RUN),
        };
        Self::new(Receipt::unanswered(verdict, kind, &fault.to_string()), None, Utc::now(), Instant::now())
    }
}
