//! Every change of a delivery's state.
//!
//! ```text
//!  accept ─▶ pending ── claim ─▶ delivering ── settle ─▶ delivered, failed or expired ── remove ─▶ gone
//!             ▲ ▲ │                  │                          ▲     │
//!             │ └─┼── release, settle, or the lease lapses      │     │
//!             │   └── abandon ──────────────────────────────────┘     │
//!             └────── requeue ────────────────────────────────────────┘
//! ```
//!
//! Locks are taken in one order: deliveries by id, then endpoints by id, then apps by id. Statements
//! reach rows of `work` by `= ANY` or a lateral subquery, never by a join: a join planned while the
//! table was empty would scan it when it is full.

mod abandon;
mod accept;
mod claim;
mod finish;
mod lease;
mod remove;
mod requeue;
mod settle;

pub use abandon::{abandon_endpoint_work, abandon_event_work};
pub use accept::{Acceptance, NewEvent, Route, accept};
pub use claim::{Ask, Claim, Claimed, claim};
pub use lease::{LEASE, Lease, release, renew};
pub use remove::{Removal, remove_finished, remove_page_of_app, remove_unneeded_events};
pub use requeue::{Requeued, hurry, make_missed, requeue};
pub use settle::{Next, Settlement, settle, take_leased};

use super::Row;
use crate::model::{AppId, DeliveryId, EndpointId};

/// A row of `work`, as it travels between statements.
#[derive(Debug, Clone)]
pub struct Delivery {
    pub id: DeliveryId,
    pub app: AppId,
    pub endpoint: EndpointId,
    pub event_name: String,
    pub payload_bytes: i32,
    /// Attempts so far, in all.
    pub attempt_number: i32,
    /// Attempts so far, since it was made or last requeued.
    pub attempts_spent: i32,
}

impl Delivery {
    fn from_row(row: &Row) -> Self {
        Self {
            id: row.get("id"),
            app: row.get("app_id"),
            endpoint: row.get("endpoint_id"),
            event_name: row.get("event_name"),
            payload_bytes: row.get("payload_bytes"),
            attempt_number: row.get("attempt_number"),
            attempts_spent: row.get("attempts_spent"),
        }
    }
}
