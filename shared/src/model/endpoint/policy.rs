//! How long an attempt may take, and which failures are tried again how often.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::input::check_range;
use crate::keywords;
use crate::model::is_default;
use crate::model::wait::{As, Wait};

const MOST_DELAYS: usize = 32;
const SHORTEST: Duration = Duration::from_secs(1);
const LONGEST_DELAY: Duration = Duration::from_hours(7 * 24);
const LONGEST_FAILING: Duration = Duration::from_hours(365 * 24);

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
    /// The waits between attempts, of which the last repeats. Without them, the installation's apply.
    #[serde(default, skip_serializing_if = "is_default", with = "As::<Option<Vec<Wait>>>")]
    pub retry_delays: Option<Vec<Duration>>,
    /// The share by which each wait may vary.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry_jitter: f64,
    /// How long it may fail before it is disabled. Without it, the installation's time applies.
    #[serde(default, skip_serializing_if = "is_default", with = "As::<Option<Wait>>")]
    pub auto_disable_after: Option<Duration>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            max_retries: 5,
            timeout_seconds: 30,
            retry_on: RetryOn::default(),
            retry_delays: None,
            retry_jitter: 0.0,
            auto_disable_after: None,
        }
    }
}

impl Policy {
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.unsigned_abs().into())
    }

    pub(crate) fn check(&self) -> Result<()> {
        check_range("max_retries", self.max_retries, 1..=32)?;
        check_range("timeout_seconds", self.timeout_seconds, 1..=60)?;
        check_range("retry_jitter", self.retry_jitter, 0.0..=0.5)?;
        if self.retry_delays.as_ref().is_some_and(|delays| !(1..=MOST_DELAYS).contains(&delays.len())) {
            let problem = format!("must hold 1 to {MOST_DELAYS} waits, or be null for the installation's");
            return Err(Error::invalid("retry_delays", problem));
        }
        for (index, delay) in self.retry_delays.iter().flatten().enumerate() {
            Wait(*delay).check(format_args!("retry_delays[{index}]"), SHORTEST..=LONGEST_DELAY)?;
        }
        let check = |after| Wait(after).check("auto_disable_after", SHORTEST..=LONGEST_FAILING);
        self.auto_disable_after.map_or(Ok(()), check)
    }
}
