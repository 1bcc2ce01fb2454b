//! RabbitMQ, which carries work and time but holds nothing that PostgreSQL does not.

pub mod amqp;
mod health;
mod ladder;
mod link;
mod message;
mod node;
mod rejected_queue;
pub mod rejection;
mod tickets;
mod topology;

pub use health::Purpose;
pub use link::{Broker, Link};
pub use message::{Leg, Message, Ticket};
pub use node::BrokerNode;
pub use rejected_queue::RejectedQueue;
pub use tickets::Tickets;
pub use topology::Topology;
