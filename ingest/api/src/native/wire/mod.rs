//! Apps, endpoints and catalogs as this API reads and writes them.

pub mod app;
pub mod catalog;
pub mod endpoint;
mod options;
