//! One connection, driven by the attempt that uses it and not by a task of its own. That saves two hand-overs
//! between threads a request, and an attempt that is given up closes its socket. Idle, it holds no buffer.

use std::pin::Pin;
use std::task::{Context, Waker};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// For a busy machine at either end.
const SLACK: Duration = Duration::from_millis(400);

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub struct Connection {
    pub stream: Box<dyn Stream>,
    /// What it took to connect, which is a round trip at least.
    pub round_trip: Duration,
    /// Whether the receiver chose it in the TLS handshake.
    pub is_http2: bool,
}

impl Connection {
    /// A close that crossed a request on its way arrives within this time. A later one came after the request.
    pub fn time_to_hear_of_close(&self) -> Duration {
        self.round_trip.min(SLACK) + SLACK
    }

    /// False if the receiver has closed it, or has sent what nobody asked for.
    pub fn is_quiet(&mut self) -> bool {
        let mut context = Context::from_waker(Waker::noop());
        Pin::new(&mut self.stream).poll_read(&mut context, &mut ReadBuf::new(&mut [0])).is_pending()
    }
}
