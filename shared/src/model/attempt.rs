use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Time;

/// What is kept of one try to hand a delivery over.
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<Box<SentRequest>>,
}

/// What a transformation made of an event. The values of its variables are masked in it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SentRequest {
    pub method: String,
    /// The content type, and those that the script set.
    pub headers: BTreeMap<String, String>,
    /// The first 16 KiB.
    pub body: String,
}

impl Attempt {
    /// One that has no answer of HTTP's, and succeeded unless there is an error.
    pub fn unanswered(started_at: Time, response_time_ms: i32, error: Option<String>) -> Self {
        let (url, http_status, response_headers, response_body, request) = (None, None, None, None, None);
        Self { started_at, url, response_time_ms, http_status, error, response_headers, response_body, request }
    }

    pub fn succeeded(&self) -> bool {
        self.http_status.map_or(self.error.is_none(), |status| (200..300).contains(&status))
    }
}
