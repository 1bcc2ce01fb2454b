//! Why a request got no answer, in words for the endpoint's owner.

use std::error::Error;
use std::io;
use std::time::Duration;

use hookhaul_shared::address_policy::Blocked;
use hookhaul_shared::retry::Verdict;

use crate::sinks::receipt::Receipt;

#[derive(Debug, thiserror::Error)]
#[error("{kind}: {detail}")]
pub struct Failure {
    /// One of a few phrases.
    pub kind: &'static str,
    pub verdict: Verdict,
    detail: String,
}

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Unresolved(pub io::Error);

impl Failure {
    pub fn timeout(after: Duration) -> Self {
        Self::unreachable("timeout", format!("no answer within {} s", after.as_secs()))
    }

    pub fn of(error: &(dyn Error + 'static)) -> Self {
        let causes: Vec<_> = std::iter::successors(Some(error), |error| cause(*error)).collect();
        let kind = causes.iter().find_map(|cause| kind(*cause)).unwrap_or("connection failed");
        let detail = causes.last().map(ToString::to_string).unwrap_or_default();
        let blocked = causes.iter().any(|cause| cause.is::<Blocked>());
        Self {
            kind,
            verdict: if blocked { Verdict::Forbidden } else { Verdict::Unreachable },
            detail: super::answer::text(detail.as_bytes(), 1024),
        }
    }

    /// The fault may then be ours and not the endpoint's.
    pub fn through_proxy(self) -> Self {
        Self { detail: self.detail + ", while connecting through the outbound proxy", ..self }
    }

    fn unreachable(kind: &'static str, detail: String) -> Self {
        Self { kind, verdict: Verdict::Unreachable, detail }
    }
}

impl From<Failure> for Receipt {
    fn from(failure: Failure) -> Self {
        Self::unanswered(failure.verdict, failure.kind, &failure.detail)
    }
}

/// `source` of an I/O error skips the error that it wraps.
fn cause<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as _),
        None => error.source(),
    }
}

fn kind(error: &(dyn Error + 'static)) -> Option<&'static str> {
    let refused = error.downcast_ref::<io::Error>().is_some_and(|io| io.kind() == io::ErrorKind::ConnectionRefused);
    let kinds = [
        (error.is::<Blocked>(), "blocked address"),
        (error.is::<Unresolved>(), "DNS error"),
        (error.is::<rustls::Error>(), "TLS error"),
        (error.downcast_ref().is_some_and(hyper::Error::is_parse), "invalid response"),
        (refused, "connection refused"),
    ];
    kinds.into_iter().find_map(|(applies, kind)| applies.then_some(kind))
}
