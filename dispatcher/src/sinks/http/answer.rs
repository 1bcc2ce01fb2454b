//! What is kept of a receiver's answer. The status line has settled the attempt, so nothing that
//! follows it, however long, slow or malformed, can fail it.

use std::num::IntErrorKind;
use std::time::Duration;

use chrono::{DateTime, Utc};
use hookhaul_shared::model::Time;
use hookhaul_shared::retry::Verdict;
use http::header::{LOCATION, RETRY_AFTER};
use http::{HeaderMap, Response};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::time::{Instant, timeout_at};

use crate::sinks::receipt::Receipt;

const BODY_KEPT: usize = 4096;
const HEADERS_KEPT: usize = 2048;
/// A body up to this size is read to its end, so that the connection can be used again.
const BODY_READ: usize = 64 << 10;
const BODY_WAIT: Duration = Duration::from_millis(500);

pub struct Answer {
    pub arrived_at: Instant,
    pub status: u16,
    pub retry_after: Option<Duration>,
    pub redirect: Option<String>,
    pub headers: String,
    pub body: String,
}

impl Answer {
    pub(super) async fn read(response: Response<Incoming>, deadline: Instant) -> Self {
        let arrived_at = Instant::now();
        let (head, mut incoming) = response.into_parts();
        let mut body = Vec::new();
        if !incoming.is_end_stream() {
            let _ = timeout_at(deadline.min(arrived_at + BODY_WAIT), read_body(&mut incoming, &mut body)).await;
        }
        let location = head.headers.get(LOCATION).filter(|_| head.status.is_redirection());
        Self {
            arrived_at,
            status: head.status.as_u16(),
            retry_after: head.headers.get(RETRY_AFTER).and_then(|value| retry_after(value.to_str().ok()?, Utc::now())),
            redirect: location.map(|location| text(location.as_bytes(), HEADERS_KEPT)),
            headers: header_lines(&head.headers),
            body: text(&body, BODY_KEPT),
        }
    }
}

impl From<Answer> for Receipt {
    fn from(answer: Answer) -> Self {
        Self {
            verdict: Verdict::Answered { status: answer.status, retry_after: answer.retry_after },
            settled_at: answer.arrived_at,
            failure: None,
            error: answer.redirect.map(|location| format!("the redirect to {location} was not followed")),
            headers: Some(answer.headers),
            body: Some(answer.body),
        }
    }
}

async fn read_body(incoming: &mut Incoming, kept: &mut Vec<u8>) {
    let mut read = 0;
    while read < BODY_READ
        && let Some(Ok(frame)) = incoming.frame().await
    {
        let data = frame.into_data().unwrap_or_default();
        read += data.len();
        // A few bytes more than are kept, so that a character across the limit is dropped whole.
        kept.extend(data.iter().take((BODY_KEPT + 3).saturating_sub(kept.len())));
    }
}

fn header_lines(headers: &HeaderMap) -> String {
    let mut lines = Vec::with_capacity(128);
    for (name, value) in headers {
        if lines.len() + name.as_str().len() + value.len() < HEADERS_KEPT {
            [name.as_ref(), &b": "[..], value.as_bytes(), b"\n"].iter().for_each(|part| lines.extend_from_slice(part));
        }
    }
    text(&lines, HEADERS_KEPT)
}

/// Any bytes as text that PostgreSQL can store.
pub(super) fn text(bytes: &[u8], most: usize) -> String {
    let mut text = String::from_utf8_lossy(bytes).replace('\0', "\u{fffd}");
    text.truncate(text.floor_char_boundary(most));
    text
}

fn retry_after(value: &str, now: Time) -> Option<Duration> {
    let seconds = match value.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(error) => (*error.kind() == IntErrorKind::PosOverflow).then_some(Duration::MAX),
    };
    seconds.or_else(|| DateTime::parse_from_rfc2822(value).ok()?.signed_duration_since(now).to_std().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let read = |value| retry_after(value, Time::UNIX_EPOCH).map(|wait| wait.as_secs());
        assert_eq!(["120", "Thu, 01 Jan 1970 00:01:00 GMT", "-1", "soon"].map(read), [Some(120), Some(60), None, None]);
    }

    #[test]
    fn text_is_bounded_and_storable() {
        assert_eq!(text("ab€".as_bytes(), 4), "ab");
        assert_eq!(text(b"\x00\xff", 100), "\u{fffd}\u{fffd}");
    }
}
