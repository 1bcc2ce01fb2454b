use serde::{Deserialize, Serialize};

use super::Time;

/// What is kept of one request to a receiver.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Attempt {
    pub started_at: Time,
    /// Where it went, less any credentials.
    #[serde(default)]
    pub url: Option<String>,
    pub response_time_ms: i32,
    pub http_status: Option<i32>,
    /// Why there was no answer, or why the answer was not followed.
    pub error: Option<String>,
    /// One `name: value` a line.
    pub response_headers: Option<String>,
    pub response_body: Option<String>,
}

impl Attempt {
    pub fn succeeded(&self) -> bool {
        matches!(self.http_status, Some(200..=299))
    }
}
