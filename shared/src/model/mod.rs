//! The words that every role uses.

mod app;
mod attempt;
mod catalog;
mod counts;
pub mod endpoint;
mod id;
mod keyword;
mod status;

pub use app::{App, AppConfig, AppSpec, EndpointDefaults};
pub use attempt::Attempt;
pub use catalog::EventDefinition;
pub use counts::{Counts, Span};
pub use endpoint::{
    BodyFormat, Endpoint, EndpointConfig, EndpointSecrets, EndpointSpec, Limits, RateLimit, RetryOn, Subscription,
};
pub use id::{
    AppId, AuditId, CatalogId, DeliveryId, EndpointId, EndpointNumber, EventId, IdError, KeyId, OutboxId, ProbeId,
    ReplayId,
};
pub use status::{Ending, ReplayStatus, Status};

pub type Time = chrono::DateTime<chrono::Utc>;

/// The fields of a stored document that a later release wrote. They are written back as they were.
pub type Unknown = serde_json::Map<String, serde_json::Value>;

/// The slug of the app that receives operational events.
pub const BUILT_IN_APP: &str = "hookhaul";
