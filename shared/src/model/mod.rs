//! The words that every role uses.

mod attempt;
mod counts;
mod endpoint;
mod id;
mod keyword;
mod status;

pub use attempt::Attempt;
pub use counts::{Counts, Span};
pub use endpoint::{BodyFormat, Limits, RateLimit, RetryOn};
pub use id::{
    AppId, CatalogId, DeliveryId, EndpointId, EndpointNumber, EventId, IdError, KeyId, OutboxId, ProbeId, ReplayId,
};
pub use status::{Ending, ReplayStatus, Status};

pub type Time = chrono::DateTime<chrono::Utc>;

/// The slug of the app that receives operational events.
pub const BUILT_IN_APP: &str = "hookhaul";
