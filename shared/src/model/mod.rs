//! The words that every role uses.

mod app;
mod attempt;
mod catalog;
mod channel;
mod counts;
pub mod endpoint;
mod event;
mod id;
mod keyword;
mod ksuid;
mod naming;
mod payload_path;
mod quota;
mod status;
mod wait;

pub use app::{App, AppConfig, AppSpec, EndpointDefaults};
pub use attempt::{Attempt, SentRequest};
pub use catalog::EventDefinition;
pub use channel::check_channels;
pub use counts::{Counts, Span};
pub use endpoint::{
    BodyFormat, Endpoint, EndpointConfig, EndpointSecrets, EndpointSpec, EndpointType, Limits, OrderBy, RateLimit,
    RetryOn, Subscription,
};
pub use event::EventOptions;
pub use id::{
    AppId, AttemptId, AuditId, BroadcastId, CatalogId, DeliveryId, EndpointId, EndpointNumber, EventId, IdError, KeyId,
    OutboxId, ProbeId, ReplayId,
};
pub use naming::{Metadata, check_uid};
pub use payload_path::path_steps;
pub use quota::Quota;
pub use status::{Ending, ReplayStatus, Status};
pub use wait::{Wait, Written};

pub type Time = chrono::DateTime<chrono::Utc>;

/// The fields of a stored document that a later release wrote. They are written back as they were.
pub type Unknown = serde_json::Map<String, serde_json::Value>;

/// An option is left out of its document while it has its default, so that the release before never meets it.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The slug of the app that receives operational events.
pub const BUILT_IN_APP: &str = "hookhaul";
