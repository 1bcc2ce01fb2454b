//! One HTTP/2 connection, which many attempts use at once. A task drives it for as long as anybody holds it.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use h2::Ping;
use h2::client::{Builder, SendRequest};
use tokio_util::task::AbortOnDropHandle;

use crate::sinks::http::connection::Connection;
use crate::sinks::http::failure::Failure;

/// However many the receiver allows, so that one lost connection fails no more than these.
const MOST_STREAMS: usize = 256;
const MOST_HEADER_BYTES: u32 = 256 << 10;
/// For the answers of all streams together.
const WINDOW: u32 = 1 << 20;

pub struct Link {
    pub sender: SendRequest<Bytes>,
    pub time_to_hear_of_close: Duration,
    retired: AtomicBool,
    driver: AbortOnDropHandle<Result<(), h2::Error>>,
}

impl Link {
    pub async fn open(connection: Connection) -> Result<Self, Failure> {
        let time_to_hear_of_close = connection.time_to_hear_of_close();
        let handshake = Builder::new()
            .enable_push(false)
            .initial_connection_window_size(WINDOW)
            .max_header_list_size(MOST_HEADER_BYTES)
            .handshake(connection.stream);
        let (sender, mut driven) = handshake.await.map_err(|error| Failure::in_http2(&error))?;
        let pings = driven.ping_pong();
        let mut driver = AbortOnDropHandle::new(tokio::spawn(driven));
        // The receiver's settings come before its pong, and they say how many streams it takes.
        let greeted = pin!(async { pings?.ping(Ping::opaque()).await.ok() });
        tokio::select! {
            Some(_) = greeted => Ok(Self { sender, time_to_hear_of_close, retired: AtomicBool::new(false), driver }),
            ended = &mut driver => Err(match ended {
                Ok(Err(error)) => Failure::in_http2(&error),
                _ => Failure::connection("the receiver agreed on HTTP/2, and then closed the connection"),
            }),
        }
    }

    pub fn most_streams(&self) -> usize {
        self.sender.current_max_send_streams().min(MOST_STREAMS)
    }

    /// Its streams go on, but it gets no more.
    pub fn retire(&self) {
        self.retired.store(true, Relaxed);
    }

    pub fn is_usable(&self) -> bool {
        !self.retired.load(Relaxed) && !self.driver.is_finished()
    }
}
