//! How long an attempt may take, and which failures are tried again how often.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::input::check_range;
use crate::keywords;

keywords! {
    /// Which failures are tried again: transport failures, 5xx, 408 and 429, or every one.
    #[derive(Default)]
    RetryOn {
        #[default]
        Transient = "transient",
        AnyFailure = "any_failure",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Policy {
    /// All attempts, the first included.
    pub max_retries: i32,
    pub timeout_seconds: i32,
    pub retry_on: RetryOn,
}

impl Default for Policy {
    fn default() -> Self {
        Self { max_retries: 5, timeout_seconds: 30, retry_on: RetryOn::default() }
    }
}

impl Policy {
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.unsigned_abs().into())
    }

    pub(crate) fn check(&self) -> Result<()> {
        check_range("max_retries", self.max_retries, 1..=32)?;
        check_range("timeout_seconds", self.timeout_seconds, 1..=60).map(drop)
    }
}
