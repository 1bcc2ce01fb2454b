//! The one way in for an event, whether it came over HTTP, over AMQP or from the outbox.
//!
//! ```text
//! offer ─▶ intake ─▶ routing ─▶ quotas ─▶ committer ─▶ commit ─▶ receipt
//!            routings, matching
//! ```

pub mod amqp;
pub mod broadcasts;
mod commit;
mod committer;
mod extras;
mod intake;
pub mod matching;
mod metrics;
mod offer;
pub mod outbox;
mod quotas;
mod routing;
mod routings;
mod spans;
mod workers;

pub use extras::Extras;
pub use intake::{Address, Intake};
pub use metrics::{METRICS, Source};
pub use offer::{Offer, Receipt};
pub use workers::{Slices, Workers};
