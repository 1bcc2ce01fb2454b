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
mod attempts;
mod claim;
mod delivery;
mod expunge;
mod finish;
mod import;
mod lease;
mod limited;
mod polled;
mod remove;
mod requeue;
mod settle;

pub use abandon::{abandon_endpoint_work, abandon_event_work, endpoints_held_since};
pub use accept::{Acceptance, Dedupe, NewEvent, Route, accept};
pub use attempts::erase_answers;
pub use claim::{Ask, Claim, Claimed, Content, claim};
pub use delivery::Delivery;
pub use expunge::{Expunged, expunge, expunge_answer};
pub use import::{Imported, PastDelivery, PastEvent, import};
pub use lease::{LEASE, Lease, release, release_unstarted, renew};
pub use limited::{Answer, Claimant, LimitedAsk, Success, Then, claim_limited};
pub use polled::{Polled, any_poll_has_lapsed, take_polled};
pub use remove::{Removal, remove_finished, remove_page_of_app, remove_unneeded_events};
pub use requeue::{Requeued, hurry, make_missed, requeue, requeue_once};
pub use settle::{Next, Settlement, settle, take_leased};
