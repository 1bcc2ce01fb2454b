//! Why a request got no answer, in words for the endpoint's owner: the cause, then the cure.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::time::Duration;

use hookhaul_shared::address_policy::Blocked;
use hookhaul_shared::retry::Verdict;
use tokio::time::{Instant, timeout_at};

use super::{capture, tls_failure};
use crate::sinks::receipt::Receipt;

const DETAIL_KEPT: usize = 1024;

#[derive(Debug)]
pub struct Failure {
    /// One of a few phrases, which analytics count by.
    kind: &'static str,
    verdict: Verdict,
    detail: String,
}

/// A request that got no answer.
pub struct Unanswered {
    pub failure: Failure,
    /// The connection was closing as the request left, so the receiver cannot have acted on it.
    pub unread: bool,
}

/// The one limit on an attempt's time.
#[derive(Clone, Copy)]
pub struct Deadline {
    pub at: Instant,
    allowed: Duration,
}

impl Deadline {
    pub fn after(allowed: Duration) -> Self {
        Self { at: Instant::now() + allowed, allowed }
    }

    /// `during` ends the message, to say which step the time ran out in.
    pub async fn limit<T>(self, during: &str, step: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let timed_out =
            || Failure::new("timeout", format!("no answer within {} s{during}", self.allowed.as_secs_f64().ceil()));
        timeout_at(self.at, step).await.map_err(|_| timed_out())?
    }
}

impl Failure {
    pub fn blocked(blocked: &Blocked) -> Self {
        Self { verdict: Verdict::Forbidden, ..Self::new("blocked address", blocked) }
    }

    pub fn unresolved(detail: impl Display) -> Self {
        Self::new("DNS error", detail)
    }

    pub fn connection(detail: impl Display) -> Self {
        Self::new("connection failed", detail)
    }

    pub fn unconnected(port: u16, error: &io::Error) -> Self {
        match error.kind() {
            ErrorKind::ConnectionRefused => Self::new(
                "connection refused",
                format!("nothing listens on port {port}. Check the port, and that the server is running"),
            ),
            ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable | ErrorKind::TimedOut => {
                Self::connection("the host cannot be reached. Check its address, and that its firewall lets us in")
            }
            _ => Self::connection(error),
        }
    }

    pub fn in_handshake(error: &io::Error) -> Self {
        Self::of_tls(error).unwrap_or_else(|| {
            Self::connection(
                "the connection was closed during the TLS handshake. Check that this port serves HTTPS for this \
                 name, with TLS 1.2 or 1.3, and that no firewall cuts it off",
            )
        })
    }

    /// While waiting for the status line.
    pub fn broken(error: &io::Error) -> Self {
        const CURE: &str = "The receiver may have crashed, or something in front of it gave up: see their logs";
        Self::of_tls(error).unwrap_or_else(|| match error.kind() {
            ErrorKind::UnexpectedEof => Self::connection(format!("it was closed before any answer. {CURE}")),
            ErrorKind::ConnectionReset => Self::connection(format!("it was reset before any answer. {CURE}")),
            ErrorKind::FileTooLarge => {
                Self::new("invalid response", "the receiver sent on and on, but no final HTTP status")
            }
            _ => Self::connection(error),
        })
    }

    /// The library hands on only the kind and the text of an error below it.
    pub fn in_http2(error: &h2::Error) -> Self {
        match (error.get_io(), error.reason()) {
            (Some(below), _) if below.kind() == ErrorKind::InvalidData => {
                Self::new("TLS error", tls_failure::explain_text(&below.to_string()))
            }
            (Some(below), _) if below.kind() == ErrorKind::BrokenPipe => Self::broken(&ErrorKind::UnexpectedEof.into()),
            (Some(below), _) => Self::broken(below),
            (None, Some(reason)) => Self::connection(format!(
                "HTTP/2 ended with {reason:?} before any answer. See the receiver's log, or turn the endpoint's http2 off"
            )),
            (None, None) => Self::connection(error),
        }
    }

    /// What came is not repeated: it may be the greeting of a service that is none of the owner's business.
    pub fn not_http(first_line: &[u8]) -> Self {
        let detail = match first_line {
            [0x15 | 0x16, 3, ..] => "this port speaks TLS, not plain HTTP. Start the URL with https://",
            _ => "the answer does not begin with an HTTP status line, such as `HTTP/1.1 200 OK`. Check the URL's port",
        };
        Self::new("invalid response", detail)
    }

    /// The fault may then be ours and not the endpoint's.
    pub fn through_proxy(self) -> Self {
        Self { detail: format!("while connecting through the outbound proxy: {}", self.detail), ..self }
    }

    fn of_tls(error: &io::Error) -> Option<Self> {
        Some(Self::new("TLS error", tls_failure::explain(error.get_ref()?.downcast_ref()?)))
    }

    fn new(kind: &'static str, detail: impl Display) -> Self {
        Self { kind, verdict: Verdict::Unreachable, detail: capture::text(detail.to_string().as_bytes(), DETAIL_KEPT) }
    }
}

impl From<Failure> for Receipt {
    fn from(failure: Failure) -> Self {
        Self::unanswered(failure.verdict, failure.kind, &failure.detail)
    }
}
