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

const BODY_WAIT: Duration = Duration::from_millis(500);

pub async fn read(exchange: &mut Exchange<'_>, head: &Head, deadline: Deadline) -> Receipt {
    let settled_at = Instant::now();
    if !exchange.is_sent() {
        exchange.doubt();
    }
    let mut kept = KeptBody::new(head.compressed);
    let reading = timeout_at(deadline.at.min(settled_at + BODY_WAIT), body::read(exchange, head.framing, &mut kept));
    if !matches!(reading.await, Ok(Some(()))) {
        exchange.doubt();
    }
    // Some receivers say yes first and read afterwards, and they must get all that they said yes to.
    if (200..300).contains(&head.status) && !exchange.is_sent() {
        let _ = timeout_at(deadline.at, exchange.finish_sending()).await;
    }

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
