//! Which endpoints want an event, and whether the event is what its catalog says.

mod filter;
mod schema;
mod subscriptions;
mod value;

pub use schema::{Schema, check_definition, first_unknown_path};
pub use subscriptions::{Subscriptions, settle_subscription};
pub use value::Text;
