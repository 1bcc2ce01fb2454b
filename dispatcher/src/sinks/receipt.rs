//! What a sink gives back.

use hookhaul_shared::retry::Verdict;
use tokio::time::Instant;

const DETAIL_KEPT: usize = 1024;

#[derive(Clone)]
pub struct Receipt {
    pub verdict: Verdict,
    /// When the verdict was known, which may be before the whole answer was read.
    pub settled_at: Instant,
    /// What kept it from being answered, in the words that analytics count by.
    pub failure: Option<&'static str>,
    pub error: Option<String>,
    pub headers: Option<String>,
    pub body: Option<String>,
}

impl Receipt {
    pub fn accepted() -> Self {
        Self {
            verdict: Verdict::Accepted,
            settled_at: Instant::now(),
            failure: None,
            error: None,
            headers: None,
            body: None,
        }
    }

    /// `detail` may be anything that the other side said.
    pub fn unanswered(verdict: Verdict, kind: &'static str, detail: &str) -> Self {
        let error =
            Some(format!("{kind}: {}", &detail[..detail.floor_char_boundary(DETAIL_KEPT)]).replace('\0', "\u{fffd}"));
        Self { verdict, settled_at: Instant::now(), failure: Some(kind), error, headers: None, body: None }
    }
}
