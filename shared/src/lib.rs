//! What two or more of Hookhaul's roles need.

pub mod address_policy;
pub mod broker;
pub mod context;
pub mod credentials;
pub mod model;
pub mod retry;
pub mod sealing;
pub mod settings;
pub mod signing;
pub mod store;
pub mod telemetry;
pub mod tls;

/// The release this was built from.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
