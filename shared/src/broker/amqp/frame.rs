//! Frames, read from the socket and written to it.

use std::time::Duration;

use bytes::Bytes;
use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, BufWriter};
use tokio::time::timeout;

use super::error::{Error, Result};
use super::method::{BASIC, Method};
use super::properties::Properties;
use super::wire::Writer;

pub const METHOD: u8 = 1;
pub const HEADER: u8 = 2;
pub const BODY: u8 = 3;
const HEARTBEAT: u8 = 8;
const END: u8 = 0xce;

/// What surrounds a frame's payload.
pub const OVERHEAD: usize = 8;
/// What comes before the properties in a header frame: class, weight and the body's size.
pub const BEFORE_PROPERTIES: usize = 12;
/// Eight times RabbitMQ's default. It sends a message's properties in one frame whatever was agreed.
pub const MOST_FRAME_BYTES: usize = 1 << 20;
const BUFFER_BYTES: usize = 32 << 10;
const CONNECTION_CLASS: [u8; 2] = [0, 10];

pub struct FrameReader<R> {
    socket: BufReader<R>,
    /// How long the peer may be silent.
    pub patience: Duration,
}

async fn within<T>(patience: Duration, read: impl Future<Output = io::Result<T>>) -> Result<T> {
    Ok(timeout(patience, read).await.map_err(|_| Error::Silent)??)
}

impl<R: AsyncRead + Unpin> FrameReader<R> {
    pub fn new(socket: R, patience: Duration) -> Self {
        Self { socket: BufReader::with_capacity(BUFFER_BYTES, socket), patience }
    }

    /// The type and size of the next frame that is no heartbeat. Its payload must then be read or skipped.
    pub async fn begin(&mut self) -> Result<(u8, usize)> {
        loop {
            let mut start = [0; 7];
            within(self.patience, self.socket.read_exact(&mut start)).await?;
            let [kind, _, _, size @ ..] = start;
            match (kind, u32::from_be_bytes(size) as usize) {
                (HEARTBEAT, size) => self.skip(size).await?,
                (METHOD | HEADER | BODY, size) => return Ok((kind, size)),
                _ => return Err(Error::Malformed),
            }
        }
    }

    /// Reads a part of the payload.
    pub async fn fill(&mut self, part: &mut [u8]) -> Result<()> {
        within(self.patience, self.socket.read_exact(part)).await.map(drop)
    }

    /// Reads the rest of the payload.
    pub async fn take(&mut self, size: usize) -> Result<Bytes> {
        if size > MOST_FRAME_BYTES {
            return Err(Error::Malformed);
        }
        let mut payload = vec![0; size];
        self.fill(&mut payload).await?;
        self.end().await?;
        Ok(payload.into())
    }

    /// Passes over the rest of the payload.
    pub async fn skip(&mut self, size: usize) -> Result<()> {
        within(self.patience, io::copy_buf(&mut (&mut self.socket).take(size as u64), &mut io::sink())).await?;
        self.end().await
    }

    pub async fn end(&mut self) -> Result<()> {
        if within(self.patience, self.socket.read_u8()).await? == END { Ok(()) } else { Err(Error::Malformed) }
    }

    pub async fn method(&mut self) -> Result<Method> {
        let (METHOD, size) = self.begin().await? else { return Err(Error::Malformed) };
        Method::read(self.take(size).await?)
    }
}

/// A method, with its content if it has any.
pub struct Outgoing {
    method: Vec<u8>,
    content: Option<(Vec<u8>, Bytes)>,
}

impl Outgoing {
    pub fn of(method: Writer) -> Result<Self> {
        Ok(Self { method: method.finish()?, content: None })
    }

    pub fn with_content(self, properties: &Properties, body: Bytes, frame_max: usize) -> Result<Self> {
        let header = properties.write(Writer::default().u16(BASIC).u16(0).u64(body.len() as u64)).finish()?;
        if header.len() + OVERHEAD > frame_max {
            return Err(Error::LongProperties);
        }
        Ok(Self { content: Some((header, body)), ..self })
    }
}

pub struct FrameWriter<W> {
    socket: BufWriter<W>,
}

impl<W: AsyncWrite + Unpin> FrameWriter<W> {
    pub fn new(socket: W) -> Self {
        Self { socket: BufWriter::with_capacity(BUFFER_BYTES, socket) }
    }

    pub async fn greet(&mut self) -> Result<()> {
        self.socket.write_all(b"AMQP\x00\x00\x09\x01").await?;
        self.flush().await
    }

    pub async fn write(&mut self, Outgoing { method, content }: Outgoing, frame_max: usize) -> Result<()> {
        let channel = if method.starts_with(&CONNECTION_CLASS) { 0 } else { 1 };
        self.frame(METHOD, channel, &method).await?;
        if let Some((header, body)) = content {
            self.frame(HEADER, channel, &header).await?;
            for part in body.chunks(frame_max - OVERHEAD) {
                self.frame(BODY, channel, part).await?;
            }
        }
        Ok(())
    }

    pub async fn heartbeat(&mut self) -> Result<()> {
        self.frame(HEARTBEAT, 0, &[]).await
    }

    pub async fn flush(&mut self) -> Result<()> {
        Ok(self.socket.flush().await?)
    }

    async fn frame(&mut self, kind: u8, channel: u8, payload: &[u8]) -> Result<()> {
        for part in [&[kind, 0, channel][..], &(payload.len() as u32).to_be_bytes(), payload, &[END]] {
            self.socket.write_all(part).await?;
        }
        Ok(())
    }
}
