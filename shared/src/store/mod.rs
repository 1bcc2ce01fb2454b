//! PostgreSQL, which is the truth.

mod address;
pub mod audit;
mod check;
mod condition;
mod connect;
mod connection;
mod database;
mod document;
mod failure;
pub mod format;
pub mod health;
pub mod migrations;
mod outages;
pub mod outbox;
pub mod packing;
pub mod partitions;
mod pool;
mod position;
pub mod reseal;
mod search;
pub mod selection;
mod standby;
#[doc(hidden)]
pub mod statement;
mod tally;
mod tenure;
pub mod transitions;

pub use address::DatabaseAddress;
pub use check::check_statements;
pub use condition::disk_is_full;
pub use connect::connect;
pub use connection::{Connection, Parameters, Transaction};
pub use database::Database;
pub use document::Document;
pub use failure::{Result, StoreError};
pub use search::Search;
pub use statement::{FromRow, NoColumns, Statement};
pub use tally::{Tally, TallyKey, WHOLE_APP};
pub use tokio_postgres::types::Json;

/// One field of every item, to be sent as an array and put back together by `unnest`.
pub fn column<'a, T: 'a, U>(items: impl IntoIterator<Item = &'a T>, field: impl FnMut(&'a T) -> U) -> Vec<U> {
    items.into_iter().map(field).collect()
}
