//! Which endpoints want an event, and whether the event is what its catalog says.

mod exact;
mod filter;
mod schema;
mod subscription;

pub use schema::{EventDefinition, Schema};
pub use subscription::{Subscription, Subscriptions};
