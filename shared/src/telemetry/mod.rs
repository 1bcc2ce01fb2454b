//! How a process shows what it is doing: logs, metrics, traces and probes.

mod collector;
mod logs;
pub mod metrics;
mod probes;
pub mod traces;

pub use logs::{LogFormat, start_logging};
pub use probes::{Readiness, bind, serve_probes};
