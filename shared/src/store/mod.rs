//! PostgreSQL, which is the truth.

mod address;
mod connection;
mod database;
mod migrations;
pub mod outbox;
pub mod reseal;
pub mod selection;
mod tally;
pub mod transitions;

pub use address::DatabaseAddress;
pub use connection::{Connection, Parameters, StoreError, Transaction};
pub use database::{Database, Search};
pub use migrations::migrate;
pub use tally::{Tally, TallyKey, WHOLE_APP};
pub use tokio_postgres::Row;
pub use tokio_postgres::types::Json;

pub type Result<T> = std::result::Result<T, StoreError>;

/// One field of every item, to be sent as an array and put back together by `unnest`.
pub fn column<'a, T: 'a, U>(items: impl IntoIterator<Item = &'a T>, field: impl FnMut(&'a T) -> U) -> Vec<U> {
    items.into_iter().map(field).collect()
}
