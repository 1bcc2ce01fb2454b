use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::Result;
use crate::input::check_range;

/// How fast an app may publish, across all replicas. Past it a trigger gets 429, and an AMQP message is delivered later.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Quota {
    #[schema(minimum = 1, maximum = 1_000_000, example = 100)]
    pub events_per_second: i32,
    /// How many may come at once after a quiet spell, and so the largest batch. A second's worth if it is left out.
    #[schema(minimum = 1, maximum = 100_000_000)]
    pub burst: Option<i32>,
}

impl Quota {
    pub(super) fn settle(&mut self) -> Result<()> {
        check_range("quota.events_per_second", self.events_per_second, 1..=1_000_000)?;
        check_range("quota.burst", *self.burst.get_or_insert(self.events_per_second), 1..=100_000_000).map(drop)
    }
}
