//! The HTTP API. A handler reads the request, calls one operation of control or intake, and answers with its result.

pub mod body;
pub mod cors;
pub mod extract;
pub mod native;
mod once;
pub mod spreadsheet;
pub mod svix;
