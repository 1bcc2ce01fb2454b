//! The limits that an endpoint's owner set, which hold across all dispatchers.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::Result;
use crate::input::check_range;
use crate::keywords;
use crate::model::is_default;

keywords! {
    /// What `ordered` keeps in order: all of the endpoint's events, or those that share an `ordering_key`.
    #[derive(Default)]
    OrderBy {
        #[default]
        Endpoint = "endpoint",
        Key = "key",
    }
}

/// No span of `duration_ms` sees more than `max_requests` attempts start.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RateLimit {
    #[schema(minimum = 1, maximum = 86_400_000, example = 1000)]
    pub duration_ms: i64,
    #[schema(minimum = 1, maximum = 1_000_000, example = 20)]
    pub max_requests: i64,
}

/// A request carries a JSON array of events. It goes when it is full, holds 1 MiB of payloads, or its oldest has waited.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, default)]
#[schema(as = Batching)]
pub struct Batch {
    #[schema(minimum = 1, maximum = 1000, example = 100)]
    pub max_events: i32,
    #[schema(minimum = 0, maximum = 60_000, example = 1000)]
    pub max_wait_ms: i32,
}

impl Batch {
    /// What an event weighs in a batch beyond its payload. The claim in `V2__limits.sql` counts the same.
    pub const BYTES_PER_EVENT: usize = 1024;
}

impl Default for Batch {
    fn default() -> Self {
        Self { max_events: 100, max_wait_ms: 1000 }
    }
}

impl RateLimit {
    pub fn per_second(max_requests: i64) -> Self {
        Self { duration_ms: 1000, max_requests }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    #[serde(rename = "rate_limit_config")]
    pub rate: Option<RateLimit>,
    pub max_concurrency: Option<i32>,
    pub ordered: bool,
    /// Means nothing without `ordered`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub order_by: OrderBy,
    /// The other limits count a batch as one request.
    #[serde(default, skip_serializing_if = "is_default")]
    pub batch: Option<Batch>,
}

impl Limits {
    pub fn any(&self) -> bool {
        self.rate.is_some() || self.max_concurrency.is_some() || self.ordered || self.batch.is_some()
    }

    /// How many attempts may be under way at once. None if they need not be counted.
    pub fn concurrency(&self) -> Option<i32> {
        match (self.ordered, self.order_by) {
            (false, _) => self.max_concurrency,
            (true, OrderBy::Endpoint) => Some(1),
            (true, OrderBy::Key) => self.max_concurrency.or(Some(i32::MAX)),
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        if let Some(rate) = self.rate {
            check_range("rate_limit_config.duration_ms", rate.duration_ms, 1..=86_400_000)?;
            check_range("rate_limit_config.max_requests", rate.max_requests, 1..=1_000_000)?;
        }
        if let Some(batch) = self.batch {
            check_range("batch.max_events", batch.max_events, 1..=1000)?;
            check_range("batch.max_wait_ms", batch.max_wait_ms, 0..=60_000)?;
        }
        self.max_concurrency.map(|most| check_range("max_concurrency", most, 1..=1000)).transpose().map(drop)
    }
}
