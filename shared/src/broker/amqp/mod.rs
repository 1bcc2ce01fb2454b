//! A small AMQP 0-9-1 client: one connection with one channel, in confirm mode.
//!
//! It exists because publishers choose what the broker relays to us. So every string is bytes, headers
//! are read only as far as somebody asks, and the socket is not read while too many bodies are held.

mod connection;
mod consumer;
mod error;
mod frame;
mod handshake;
mod incoming;
mod method;
mod properties;
mod state;
mod table;
mod wire;

pub use amq_protocol_uri::AMQPUri as Uri;
pub use connection::{Connection, QueueStatus};
pub use consumer::Consumer;
pub use error::Error;
pub use incoming::{Delivery, MOST_BODY_BYTES};
pub use properties::{Properties, Property};
pub use table::{Table, Value};
