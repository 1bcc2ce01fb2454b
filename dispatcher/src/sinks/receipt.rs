//! What a sink gives back.

use hookhaul_shared::retry::Verdict;
use tokio::time::Instant;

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
    pub fn unanswered(verdict: Verdict, kind: &'static str, detail: &str) -> Self {
        let error = Some(format!("{kind}: {detail}"));
        Self { verdict, settled_at: Instant::now(), failure: Some(kind), error, headers: None, body: None }
    }
}
