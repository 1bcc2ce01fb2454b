//! Who waits for what on a connection, and the two loops that serve them.

use std::collections::{BTreeMap, VecDeque};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{Semaphore, mpsc, oneshot, watch};
use tokio::time::timeout;

use super::error::{Error, Result};
use super::frame::{FrameReader, FrameWriter, Outgoing};
use super::handshake::Tuning;
use super::incoming::{Delivery, MOST_HELD_BYTES, envelope, read_message};
use super::method::{self, Method, method};
use super::wire::Writer;

pub enum Reply {
    Method(Method),
    Message(Delivery),
}

pub struct Unconfirmed {
    /// The exchange and the routing key.
    pub address: (String, Vec<u8>),
    pub returned: bool,
    pub outcome: oneshot::Sender<Result<()>>,
}

pub struct Waiting {
    /// Sending under the lock keeps the order of frames the same as that of `calls` and `unconfirmed`.
    pub outgoing: mpsc::UnboundedSender<Outgoing>,
    pub calls: VecDeque<oneshot::Sender<Reply>>,
    pub published: u64,
    pub unconfirmed: BTreeMap<u64, Unconfirmed>,
    /// The prefetch count and the room for bodies bound it.
    pub consumer: Option<mpsc::UnboundedSender<Delivery>>,
    pub most_body_bytes: usize,
}

impl Waiting {
    pub fn send(&self, outgoing: Outgoing) {
        // Without a writer the connection is ending, which every waiter is told.
        let _ = self.outgoing.send(outgoing);
    }

    fn confirm(&mut self, method: &Method) -> Result<()> {
        let mut reader = method.reader();
        let (last, multiple) = (reader.u64()?, reader.u8()? & 1 == 1);
        let first = if multiple { 0 } else { last };
        for (_, Unconfirmed { returned, outcome, .. }) in self.unconfirmed.extract_if(first..=last, |_, _| true) {
            let _ = outcome.send(match method.id {
                method::NACK => Err(Error::Nacked),
                _ if returned => Err(Error::Unroutable),
                _ => Ok(()),
            });
        }
        Ok(())
    }

    /// A return comes before its confirm, but does not say which that is. Doubting every message to
    /// the same address may repeat one, and never loses one.
    fn doubt(&mut self, returned: &Method) -> Result<()> {
        let (_, exchange, routing_key) = envelope(returned)?;
        for message in self.unconfirmed.values_mut() {
            message.returned |= message.address.0.as_bytes() == exchange && message.address.1 == routing_key;
        }
        Ok(())
    }

    fn answer(&mut self, reply: Reply) {
        self.calls.pop_front().map(|call| call.send(reply));
    }
}

pub struct State {
    /// Or why the connection ended.
    waiting: Mutex<Result<Waiting>>,
    /// The broker's reason, while it blocks this connection.
    pub blocked: watch::Sender<Option<String>>,
}

impl State {
    pub fn new(outgoing: mpsc::UnboundedSender<Outgoing>, most_body_bytes: usize) -> Self {
        let waiting = Waiting {
            outgoing,
            calls: VecDeque::new(),
            published: 0,
            unconfirmed: BTreeMap::new(),
            consumer: None,
            most_body_bytes,
        };
        Self { waiting: Mutex::new(Ok(waiting)), blocked: watch::Sender::default() }
    }

    pub fn with<T>(&self, change: impl FnOnce(&mut Waiting) -> T) -> Result<T> {
        self.waiting.lock().as_mut().map(change).map_err(|error| error.clone())
    }

    /// Why a waiter was dropped.
    pub fn failure(&self) -> Error {
        self.with(|_| ()).err().unwrap_or(Error::Cancelled)
    }

    /// Wakes every waiter, and lets the writer finish.
    pub fn end(&self, why: Error) {
        let mut waiting = self.waiting.lock();
        if waiting.is_ok() {
            *waiting = Err(why);
        }
        self.blocked.send_replace(None);
    }

    pub async fn read(&self, mut frames: FrameReader<impl AsyncRead + Unpin>) -> Result<Infallible> {
        let room = Arc::new(Semaphore::new(MOST_HELD_BYTES));
        loop {
            let said = frames.method().await?;
            match said.id {
                method::DELIVER | method::GET_OK => {
                    let most_body_bytes = self.with(|waiting| waiting.most_body_bytes)?;
                    let message = read_message(&mut frames, &said, &room, most_body_bytes).await?;
                    self.with(|waiting| match &waiting.consumer {
                        _ if said.id == method::GET_OK => waiting.answer(Reply::Message(message)),
                        Some(consumer) => _ = consumer.send(message),
                        None => {}
                    })?;
                }
                method::RETURN => {
                    read_message(&mut frames, &said, &room, 0).await?;
                    self.with(|waiting| waiting.doubt(&said))??;
                }
                method::ACK | method::NACK => self.with(|waiting| waiting.confirm(&said))??,
                method::CANCEL => self.with(|waiting| waiting.consumer = None)?,
                method::CONNECTION_BLOCKED => {
                    let reason = String::from_utf8_lossy(said.reader().short_string()?).into_owned();
                    self.blocked.send_replace(Some(reason));
                }
                method::CONNECTION_UNBLOCKED => _ = self.blocked.send_replace(None),
                method::CHANNEL_FLOW => {}
                method::CHANNEL_CLOSE | method::CONNECTION_CLOSE => {
                    let farewell = match said.id {
                        method::CHANNEL_CLOSE => {
                            vec![method(method::CHANNEL_CLOSE_OK), goodbye(method::CONNECTION_CLOSE)]
                        }
                        _ => vec![method(method::CONNECTION_CLOSE_OK)],
                    };
                    self.with(|waiting| farewell.into_iter().flat_map(Outgoing::of).for_each(|it| waiting.send(it)))?;
                    return Err(said.complaint()?);
                }
                _ => self.with(|waiting| waiting.answer(Reply::Method(said)))?,
            }
        }
    }
}

/// Closes the channel or the connection without complaint.
pub fn goodbye(close: method::Id) -> Writer {
    method(close).u16(200).short_string("done").u32(0)
}

/// Writes whatever is waiting, and then flushes once.
pub async fn write(
    mut frames: FrameWriter<impl AsyncWrite + Unpin>,
    mut outgoing: mpsc::UnboundedReceiver<Outgoing>,
    Tuning { frame_max, heartbeat }: Tuning,
) -> Result<()> {
    let quiet = heartbeat.map_or(Duration::MAX, |heartbeat| heartbeat / 2);
    let mut batch = Vec::new();
    loop {
        match timeout(quiet, outgoing.recv_many(&mut batch, 256)).await {
            Ok(0) => return Ok(()),
            Ok(_) => {}
            Err(_) => frames.heartbeat().await?,
        }
        for next in batch.drain(..) {
            frames.write(next, frame_max).await?;
        }
        frames.flush().await?;
    }
}
