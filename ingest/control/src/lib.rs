//! What can be done, whoever asks, and with no knowledge of HTTP. The front ends call these, and hold no SQL.
//!
//! An operation takes proof of its caller's right as its first argument ([`access`]), and every one that writes does so
//! through [`change`](change::change).

pub mod access;
pub mod analytics;
pub mod apps;
pub mod audit;
pub mod broadcasts;
mod caller;
pub mod catalogs;
mod change;
pub mod cleanup;
pub mod deliveries;
pub mod endpoints;
pub mod events;
pub mod health;
mod keyring;
pub mod keys;
pub mod missed;
pub mod oidc;
pub mod page;
mod payloads;
pub mod plans;
pub mod polling;
pub mod probes;
mod redaction;
pub mod replays;
pub mod requests;
pub mod reveals;
mod rollups;
pub mod rotation;
pub mod search;
mod service;
pub mod sessions;
pub mod svix;
pub mod timeseries;
pub mod transformations;
pub mod usage;
mod watcher;
mod withdrawal;

pub use payloads::Content;
pub use service::Service;
