//! The rest of an answer whose head has come. Nothing here, however long, slow or malformed, can fail the attempt.

use std::time::Duration;

use hookhaul_shared::retry::Verdict;
use tokio::time::{Instant, timeout_at};

use super::capture::{self, KeptBody};
use super::exchange::Exchange;
use super::failure::Deadline;
use super::head::Head;
use super::{body, retry_after};
use crate::sinks::receipt::Receipt;

pub const BODY_WAIT: Duration = Duration::from_millis(500);
/// Of a body that is what was asked for. A token can be a long JWT.
const NEEDED_BODY_KEPT: usize = 16 << 10;

pub async fn read(exchange: &mut Exchange<'_>, head: &Head, needs_body: bool, deadline: Deadline) -> Receipt {
    let settled_at = Instant::now();
    if !exchange.is_sent() {
        exchange.doubt();
    }
    let (mut kept, read_until) = match needs_body {
        true => (KeptBody::up_to(NEEDED_BODY_KEPT, head.compressed), deadline.at),
        false => (KeptBody::new(head.compressed), deadline.at.min(settled_at + BODY_WAIT)),
    };
    let reading = timeout_at(read_until, body::read(exchange, head.framing, &mut kept));
    if !matches!(reading.await, Ok(Some(()))) {
        exchange.doubt();
    }
    // Some receivers say yes first and read afterwards, and they must get all that they said yes to.
    if (200..300).contains(&head.status) && !exchange.is_sent() {
        let _ = timeout_at(deadline.at, exchange.finish_sending()).await;
    }
    receipt(head, kept, settled_at)
}

pub fn receipt(head: &Head, kept: KeptBody, settled_at: Instant) -> Receipt {
    let retry_after = head.retry_after.as_deref().and_then(|value| retry_after::parse(value, chrono::Utc::now()));
    let redirect = head.location.as_ref().filter(|_| (300..400).contains(&head.status));
    Receipt {
        verdict: Verdict::Answered { status: head.status, retry_after },
        settled_at,
        failure: None,
        error: redirect.map(|location| format!("the redirect to {location} was not followed")),
        headers: Some(capture::text(&head.kept, capture::HEADERS_KEPT)),
        body: Some(kept.into_text()),
    }
}
