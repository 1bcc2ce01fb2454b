//! The bytes of one request and its answer. The request is written while the answer is read, because a receiver
//! may answer, and even hang up, before it has read everything.

use std::future::poll_fn;
use std::io::{self, ErrorKind, IoSlice};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use tokio::io::AsyncReadExt;

use super::connection::Stream;

/// Holds most answers whole.
const FIRST_READ: usize = 1 << 10;
const LATER_READS: usize = 8 << 10;
/// The rest of a longer line is skipped.
const LONGEST_LINE: usize = 8 << 10;

pub struct Exchange<'a> {
    stream: &'a mut dyn Stream,
    unsent: [&'a [u8]; 2],
    sending: Sending,
    buffer: Vec<u8>,
    /// How much of the buffer has been handed out.
    taken: usize,
    received: u64,
    most_received: u64,
    broken: bool,
    doubtful: bool,
}

#[derive(PartialEq)]
enum Sending {
    UnderWay,
    Done,
    /// Why does not matter. Reading finds either an answer or the cause.
    Failed,
}

impl<'a> Exchange<'a> {
    pub fn new(stream: &'a mut dyn Stream, head: &'a [u8], body: &'a [u8]) -> Self {
        Self {
            stream,
            unsent: [head, body],
            sending: Sending::UnderWay,
            buffer: Vec::new(),
            taken: 0,
            received: 0,
            most_received: 0,
            broken: false,
            doubtful: false,
        }
    }

    /// Reading fails once about this many more bytes have come.
    pub fn allow(&mut self, bytes: u64) {
        self.most_received = self.received + bytes;
    }

    /// Keeps the connection from being used again.
    pub fn doubt(&mut self) {
        self.doubtful = true;
    }

    pub fn is_sent(&self) -> bool {
        self.sending == Sending::Done
    }

    pub fn broke_in_silence(&self) -> bool {
        self.broken && self.received == 0
    }

    pub fn ended_cleanly(&self) -> bool {
        self.is_sent() && !self.broken && !self.doubtful && self.taken == self.buffer.len()
    }

    /// The next line, without its LF or CRLF. The end of the stream ends a line too.
    pub async fn line(&mut self) -> io::Result<&[u8]> {
        let mut searched = 0;
        let (length, ending) = loop {
            if let Some(place) = self.buffer[self.taken + searched..].iter().position(|byte| *byte == b'\n') {
                break (searched + place, 1);
            }
            if self.buffer.len() - self.taken > LONGEST_LINE {
                self.buffer.truncate(self.taken + LONGEST_LINE);
                self.doubt();
            }
            searched = self.buffer.len() - self.taken;
            match self.receive().await {
                Ok(()) => {}
                Err(_) if searched > 0 => break (searched, 0),
                Err(error) => return Err(error),
            }
        };
        let line = &self.buffer[self.taken..][..length];
        self.taken += length + ending;
        Ok(line.strip_suffix(b"\r").unwrap_or(line))
    }

    /// At least one byte.
    pub async fn bytes(&mut self, most: u64) -> io::Result<&[u8]> {
        if self.taken == self.buffer.len() {
            self.receive().await?;
        }
        let waiting = &self.buffer[self.taken..];
        let length = most.min(waiting.len() as u64) as usize;
        self.taken += length;
        Ok(&waiting[..length])
    }

    /// Drops what comes meanwhile, or a receiver that echoes would wait for us as we wait for it.
    pub async fn finish_sending(&mut self) {
        self.most_received = u64::MAX;
        poll_fn(|context| {
            while self.poll_send(context).is_pending() {
                self.taken = 0;
                self.buffer.clear();
                if !matches!(self.poll_receive(context), Poll::Ready(Ok(1..))) {
                    break;
                }
            }
            self.poll_send(context)
        })
        .await;
    }

    async fn receive(&mut self) -> io::Result<()> {
        self.buffer.drain(..self.taken);
        self.taken = 0;
        let read = match poll_fn(|context| self.poll_receive(context)).await {
            Ok(0) => Err(ErrorKind::UnexpectedEof.into()),
            read => read,
        };
        self.received += read.inspect_err(|_| self.broken = true)? as u64;
        Ok(())
    }

    fn poll_receive(&mut self, context: &mut Context) -> Poll<io::Result<usize>> {
        if self.received >= self.most_received {
            return Poll::Ready(Err(ErrorKind::FileTooLarge.into()));
        }
        let _ = self.poll_send(context);
        self.buffer.reserve(if self.received == 0 { FIRST_READ } else { LATER_READS });
        pin!((&mut self.stream).read_buf(&mut self.buffer)).poll(context)
    }

    fn poll_send(&mut self, context: &mut Context) -> Poll<()> {
        if self.sending == Sending::UnderWay {
            self.sending = if ready!(self.poll_write(context)).is_ok() { Sending::Done } else { Sending::Failed };
        }
        Poll::Ready(())
    }

    fn poll_write(&mut self, context: &mut Context) -> Poll<io::Result<()>> {
        while let [head, body] = self.unsent
            && head.len() + body.len() > 0
        {
            let parts = self.unsent.map(IoSlice::new);
            let written = ready!(Pin::new(&mut *self.stream).poll_write_vectored(context, &parts))?;
            if written == 0 {
                return Poll::Ready(Err(ErrorKind::WriteZero.into()));
            }
            let of_head = written.min(head.len());
            self.unsent = [&head[of_head..], &body[written - of_head..]];
        }
        Pin::new(&mut *self.stream).poll_flush(context)
    }
}
