use std::io;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The broker closed the channel or the connection.
    #[error("RabbitMQ said {code} {text}")]
    Closed { code: u16, text: String },
    #[error("the connection was lost: {0}")]
    Lost(String),
    #[error("RabbitMQ did not answer in time")]
    Silent,
    #[error("the peer does not speak AMQP 0-9-1; check the port, and whether it needs amqps://")]
    Malformed,
    #[error("the consumer was cancelled")]
    Cancelled,
    #[error("no queue is bound to take the message")]
    Unroutable,
    #[error("RabbitMQ did not take the message")]
    Nacked,
    #[error("a name, a routing key or a property is longer than 255 bytes")]
    LongName,
    #[error("the message's properties do not fit in a frame")]
    LongProperties,
}

impl Error {
    /// Whether another connection has the exclusive queue.
    pub fn is_locked(&self) -> bool {
        matches!(self, Self::Closed { code: 405, .. })
    }

    /// Whether the broker found fault with what was sent, such as the size of a message.
    pub fn is_precondition(&self) -> bool {
        matches!(self, Self::Closed { code: 406, .. })
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Lost("the peer closed it".to_owned()),
            _ => Self::Lost(error.to_string()),
        }
    }
}
