//! RabbitMQ, which carries work and time but holds nothing that PostgreSQL does not.

mod link;
mod message;
mod node;
pub mod rejection;
mod tickets;
mod topology;

pub use link::{Broker, Link, Purpose};
pub use message::{Message, Ticket};
pub use node::BrokerNode;
pub use tickets::Tickets;
pub use topology::Topology;
