//! One HTTP/1.1 connection, driven by the attempt that uses it and not by a task of its own. That
//! saves two hand-overs between threads a request, and an attempt that is given up closes its socket.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper_rustls::MaybeHttpsStream;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

type Stream = MaybeHttpsStream<TokioIo<TcpStream>>;
type Io = http1::Connection<Stream, Full<Bytes>>;

/// Bounds the answer's head, and with it the memory of a connection.
const READ_BUFFER: usize = 32 << 10;

pub struct Connection {
    requests: http1::SendRequest<Full<Bytes>>,
    /// None once it has closed.
    io: Option<Pin<Box<Io>>>,
}

impl Connection {
    pub async fn over(stream: Stream) -> hyper::Result<Self> {
        let (requests, io) = http1::Builder::new()
            .max_buf_size(READ_BUFFER)
            .allow_obsolete_multiline_headers_in_responses(true)
            .allow_spaces_after_header_name_in_responses(true)
            .ignore_invalid_headers_in_responses(true)
            .handshake(stream)
            .await?;
        Ok(Self { requests, io: Some(Box::pin(io)) })
    }

    pub async fn send(&mut self, request: Request<Full<Bytes>>) -> hyper::Result<Response<Incoming>> {
        let response = self.requests.send_request(request);
        self.drive(response).await
    }

    /// Moves the connection's bytes for as long as `work` takes.
    pub async fn drive<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|context| {
            self.poll_io(context);
            work.as_mut().poll(context)
        })
        .await
    }

    /// False if the receiver closed it, or if the request or its answer was left unfinished.
    pub async fn is_reusable(&mut self) -> bool {
        poll_fn(|context| {
            if !self.requests.is_ready() {
                self.poll_io(context);
            }
            Poll::Ready(self.requests.is_ready())
        })
        .await
    }

    /// An error reaches the request that it harms, so here it only ends the connection.
    fn poll_io(&mut self, context: &mut Context) {
        if self.io.as_mut().is_some_and(|io| io.as_mut().poll(context).is_ready()) {
            self.io = None;
        }
    }
}
