//! Customers' JavaScript. It runs in child processes, which hold no key and can open no file or socket.
//!
//! ```text
//! transformer ─▶ pool ─▶ process ─frames─▶ child ─▶ engine
//! its rules      turns   outside limits    cache    QuickJS
//! ```

mod child;
mod engine;
mod frames;
mod pool;
mod process;
mod transformer;

pub use child::serve;
pub use pool::{Fault, Scripts};
pub use process::COMMAND;
pub use transformer::{Event, Reshaped, Transformer};
