//! What can be asked of the broker. After any error but an unconfirmed message, make a new connection.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use amq_protocol_uri::AMQPUri;
use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::consumer::Consumer;
use super::error::{Error, Result};
use super::frame::{BEFORE_PROPERTIES, FrameReader, FrameWriter, OVERHEAD, Outgoing};
use super::handshake::sign_in;
use super::incoming::{Delivery, MOST_BODY_BYTES};
use super::method::{self, method};
use super::properties::Properties;
use super::state::{self, Reply, State, Unconfirmed, goodbye};
use super::table::Table;
use super::wire::Writer;

const DEADLINE: Duration = Duration::from_secs(10);
const LAST_WORDS: Duration = Duration::from_secs(2);

const PASSIVE: u8 = 1;
const DURABLE: u8 = 2;
const EXCLUSIVE: u8 = 4;
const MANDATORY: u8 = 1;

/// Dropping it closes the socket.
pub struct Connection {
    state: Arc<State>,
    frame_max: usize,
    _serving: AbortOnDropHandle<()>,
}

pub struct QueueStatus {
    messages: u32,
    consumers: u32,
}

impl QueueStatus {
    /// Leaves out those that somebody holds unacknowledged.
    pub fn message_count(&self) -> u32 {
        self.messages
    }

    pub fn consumer_count(&self) -> u32 {
        self.consumers
    }
}

impl Connection {
    pub async fn open(socket: impl AsyncRead + AsyncWrite + Send + 'static, uri: &AMQPUri, name: &str) -> Result<Self> {
        Self::start(socket, uri, name, MOST_BODY_BYTES).await
    }

    /// For a broker that is not ours, of which no message is ever kept.
    pub async fn open_to_publish(
        socket: impl AsyncRead + AsyncWrite + Send + 'static,
        uri: &AMQPUri,
        name: &str,
    ) -> Result<Self> {
        Self::start(socket, uri, name, 0).await
    }

    async fn start(
        socket: impl AsyncRead + AsyncWrite + Send + 'static,
        uri: &AMQPUri,
        name: &str,
        most_body_bytes: usize,
    ) -> Result<Self> {
        let (reader, writer) = tokio::io::split(socket);
        let (mut reader, mut writer) = (FrameReader::new(reader, DEADLINE), FrameWriter::new(writer));
        let tuning = sign_in(&mut reader, &mut writer, uri, name).await?;
        reader.patience = tuning.heartbeat.map_or(Duration::MAX, |heartbeat| 2 * heartbeat);

        let (outgoing, to_write) = mpsc::unbounded_channel();
        let state = Arc::new(State::new(outgoing, most_body_bytes));
        let served = state.clone();
        let serving = tokio::spawn(async move {
            let mut writing = pin!(state::write(writer, to_write, tuning));
            tokio::select! {
                biased;
                Err(error) = served.read(reader) => {
                    served.end(error);
                    let _ = timeout(LAST_WORDS, writing).await;
                }
                Err(error) = &mut writing => served.end(error),
            }
        });
        let connection = Self { state, frame_max: tuning.frame_max, _serving: AbortOnDropHandle::new(serving) };
        connection.call(method(method::CONNECTION_OPEN).short_string(&uri.vhost).short_string("").u8(0)).await?;
        connection.call(method(method::CHANNEL_OPEN).short_string("")).await?;
        connection.call(method(method::CONFIRM_SELECT).u8(0)).await?;
        Ok(connection)
    }

    pub fn is_open(&self) -> bool {
        self.state.with(|_| ()).is_ok()
    }

    /// The broker's reason while it blocks this connection, which it does only once it has published.
    pub fn blocked(&self) -> watch::Receiver<Option<String>> {
        self.state.blocked.subscribe()
    }

    /// The largest `Properties::size` that can be published.
    pub fn room_for_properties(&self) -> usize {
        self.frame_max - OVERHEAD - BEFORE_PROPERTIES
    }

    /// From now on messages come without their bodies.
    pub fn skip_bodies(&self) -> Result<()> {
        self.state.with(|waiting| waiting.most_body_bytes = 0)
    }

    pub async fn declare_exchange(&self, name: &str, kind: &str) -> Result<()> {
        let declare = method(method::EXCHANGE_DECLARE).u16(0).short_string(name).short_string(kind);
        self.call(declare.u8(DURABLE).long_string("")).await.map(drop)
    }

    pub async fn declare_queue(&self, name: &str, arguments: Table) -> Result<()> {
        self.queue(name, DURABLE, arguments).await.map(drop)
    }

    /// One that no other connection can declare until this one ends.
    pub async fn declare_exclusive_queue(&self, name: &str) -> Result<()> {
        self.queue(name, EXCLUSIVE, Table::default().with_text("x-queue-type", "classic")).await.map(drop)
    }

    pub async fn inspect(&self, queue: &str) -> Result<QueueStatus> {
        self.queue(queue, PASSIVE, Table::default()).await
    }

    async fn queue(&self, name: &str, flags: u8, arguments: Table) -> Result<QueueStatus> {
        let declare = method(method::QUEUE_DECLARE).u16(0).short_string(name).u8(flags).long_string(arguments.0);
        let Reply::Method(declared) = self.call(declare).await? else { return Err(Error::Malformed) };
        let mut reader = declared.reader();
        let _name = reader.short_string()?;
        Ok(QueueStatus { messages: reader.u32()?, consumers: reader.u32()? })
    }

    pub async fn bind(&self, queue: &str, exchange: &str, pattern: &str) -> Result<()> {
        let bind = method(method::QUEUE_BIND).u16(0).short_string(queue).short_string(exchange).short_string(pattern);
        self.call(bind.u8(0).long_string("")).await.map(drop)
    }

    /// At most once on a connection, and never beside `get`.
    pub async fn consume(&self, queue: &str, prefetch: u16) -> Result<Consumer> {
        let (sender, deliveries) = mpsc::unbounded_channel();
        self.state.with(|waiting| waiting.consumer = Some(sender))?;
        self.call(method(method::QOS).u32(0).u16(prefetch).u8(0)).await?;
        self.call(method(method::CONSUME).u16(0).short_string(queue).short_string("").u8(0).long_string("")).await?;
        Ok(Consumer::new(self.state.clone(), deliveries))
    }

    /// The message goes back when the connection ends, unless it is acknowledged.
    pub async fn get(&self, queue: &str) -> Result<Option<Delivery>> {
        match self.call(method(method::GET).u16(0).short_string(queue).u8(0)).await? {
            Reply::Message(message) => Ok(Some(message)),
            Reply::Method(_) => Ok(None),
        }
    }

    /// For a message from `get`.
    pub fn ack(&self, tag: u64) -> Result<()> {
        let ack = Outgoing::of(method(method::ACK).u64(tag).u8(0))?;
        self.state.with(|waiting| waiting.send(ack))
    }

    /// Returns once a queue has the message on disk. An alarm holds confirms back for as long as it
    /// lasts, and a new connection would fare no better, so only then is there no deadline.
    pub async fn publish(&self, exchange: &str, routing_key: &[u8], body: Bytes, properties: Properties) -> Result<()> {
        let publish = method(method::PUBLISH).u16(0).short_string(exchange).short_string(routing_key).u8(MANDATORY);
        let message = Outgoing::of(publish)?.with_content(&properties.persistent(), body, self.frame_max)?;
        let (outcome, mut confirmed) = oneshot::channel();
        let address = (exchange.to_owned(), routing_key.to_vec());
        self.state.with(|waiting| {
            waiting.published += 1;
            waiting.unconfirmed.insert(waiting.published, Unconfirmed { address, returned: false, outcome });
            waiting.send(message);
        })?;
        let mut blocked = self.blocked();
        loop {
            let is_blocked = blocked.borrow_and_update().is_some();
            tokio::select! {
                biased;
                outcome = &mut confirmed => return outcome.map_err(|_| self.state.failure())?,
                _ = blocked.changed() => {}
                () = sleep(DEADLINE), if !is_blocked => return Err(Error::Silent),
            }
        }
    }

    /// Waits for the broker to have read all that was sent, acks included.
    pub async fn close(&self) {
        let closed = async {
            self.call(goodbye(method::CHANNEL_CLOSE)).await?;
            self.call(goodbye(method::CONNECTION_CLOSE)).await
        };
        let _ = timeout(LAST_WORDS, closed).await;
    }

    async fn call(&self, method: Writer) -> Result<Reply> {
        let (outgoing, (reply, replied)) = (Outgoing::of(method)?, oneshot::channel());
        self.state.with(|waiting| {
            waiting.calls.push_back(reply);
            waiting.send(outgoing);
        })?;
        timeout(DEADLINE, replied).await.map_err(|_| Error::Silent)?.map_err(|_| self.state.failure())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.state.end(Error::Lost("we closed it".to_owned()));
    }
}
