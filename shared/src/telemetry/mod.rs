//! How a process shows what it is doing: logs, metrics and probes.

mod logs;
pub mod metrics;
mod probes;

pub use logs::{LogFormat, start_logging};
pub use probes::{Readiness, bind, serve_probes};
