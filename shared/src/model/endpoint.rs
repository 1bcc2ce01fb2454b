use serde::{Deserialize, Serialize};
use tokio_postgres::Row;
use tokio_postgres::types::Json;
use utoipa::ToSchema;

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

keywords! {
    /// Whether the payload is wrapped with its type and time, or sent alone.
    #[derive(Default)]
    BodyFormat {
        #[default]
        Envelope = "envelope",
        Raw = "raw",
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

/// The limits that an endpoint's owner set, which hold across all dispatchers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Limits {
    pub rate: Option<RateLimit>,
    pub max_concurrency: Option<i32>,
    pub ordered: bool,
}

impl Limits {
    pub fn from_row(endpoint: &Row) -> Self {
        Self {
            rate: endpoint.get::<_, Option<Json<RateLimit>>>("rate_limit").map(|json| json.0),
            max_concurrency: endpoint.get("max_concurrency"),
            ordered: endpoint.get("ordered"),
        }
    }

    pub fn any(&self) -> bool {
        *self != Self::default()
    }

    /// How many attempts may be under way at once.
    pub fn concurrency(&self) -> Option<i32> {
        if self.ordered { Some(1) } else { self.max_concurrency }
    }
}
