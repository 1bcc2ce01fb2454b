//! What can be done, whoever asks. The API and the portal both call these, and hold no SQL themselves.

pub mod analytics;
pub mod apps;
pub mod catalogs;
pub mod cleanup;
pub mod deliveries;
pub mod endpoints;
pub mod events;
pub mod health;
pub mod keys;
pub mod page;
pub mod probes;
pub mod replays;
pub mod rollups;
pub mod rotation;
pub mod sessions;
pub mod timeseries;
pub mod trigger;
