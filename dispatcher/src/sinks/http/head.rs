//! An answer's status line and headers, taken a line at a time so that their number does not matter.

use super::capture::{self, HEADERS_KEPT};
use super::exchange::Exchange;
use super::failure::{Deadline, Failure};

/// With any interim answers. curl gives up at 300 KiB.
const MOST_READ: u64 = 512 << 10;
const SWITCHING_PROTOCOLS: u16 = 101;

pub struct Head {
    pub status: u16,
    pub framing: Framing,
    pub keep_alive: bool,
    pub compressed: bool,
    pub retry_after: Option<String>,
    pub location: Option<String>,
    /// The first headers, as lines of `name: value`.
    pub kept: Vec<u8>,
    /// Whether a line that continues the last header has something in `kept` to continue.
    last_was_kept: bool,
    /// It leaves the end of the answer in doubt, or says that the connection will close.
    unfit_for_reuse: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    Length(u64),
    Chunked,
    UntilClosed,
}

/// Fails only if no final status line comes.
pub async fn read(exchange: &mut Exchange<'_>, deadline: Deadline) -> Result<Head, Failure> {
    exchange.allow(MOST_READ);
    loop {
        let mut head = deadline.limit("", read_status(exchange)).await?;
        let whole = deadline.limit("", read_headers(exchange, &mut head)).await;
        if head.status < 200 && head.status != SWITCHING_PROTOCOLS {
            whole?;
            continue;
        }
        if matches!(head.status, SWITCHING_PROTOCOLS | 204 | 304) {
            // These have no body, but one that is announced may come all the same.
            head.unfit_for_reuse |=
                head.status < 200 || !matches!(head.framing, Framing::UntilClosed | Framing::Length(0));
            head.framing = Framing::Length(0);
        }
        if head.unfit_for_reuse || whole.is_err() {
            exchange.doubt();
        }
        return Ok(head);
    }
}

async fn read_status(exchange: &mut Exchange<'_>) -> Result<Head, Failure> {
    loop {
        let line = exchange.line().await.map_err(|error| Failure::broken(&error))?;
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
        if !line.is_empty() {
            return Head::from_status_line(line).ok_or_else(|| Failure::not_http(line));
        }
        exchange.doubt();
    }
}

async fn read_headers(exchange: &mut Exchange<'_>, head: &mut Head) -> Result<(), Failure> {
    loop {
        match exchange.line().await.map_err(|error| Failure::broken(&error))? {
            [] | [b'\r'] => return Ok(()),
            line => head.add(line),
        }
    }
}

impl Head {
    fn from_status_line(line: &[u8]) -> Option<Self> {
        let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let version = words.next().filter(|word| word.get(..4).is_some_and(|start| is(start, "http")))?;
        let status = leading_number(words.next()?).filter(|status| (100..1000).contains(status))?;
        Some(Self::new(status as u16, version))
    }

    pub fn of_http2(answer: &http::response::Parts) -> Self {
        let mut head = Self::new(answer.status.as_u16(), b"HTTP/2");
        answer.headers.iter().for_each(|(name, value)| head.add_header(name.as_ref(), value.as_bytes()));
        head
    }

    fn new(status: u16, version: &[u8]) -> Self {
        Self {
            status,
            framing: Framing::UntilClosed,
            keep_alive: version == b"HTTP/1.1",
            compressed: false,
            retry_after: None,
            location: None,
            kept: Vec::with_capacity(128),
            last_was_kept: false,
            unfit_for_reuse: !matches!(version, b"HTTP/1.1" | b"HTTP/1.0"),
        }
    }

    fn add(&mut self, line: &[u8]) {
        if line.first().is_some_and(u8::is_ascii_whitespace) {
            self.unfit_for_reuse = true;
            if self.last_was_kept && self.kept.len() + line.len() < HEADERS_KEPT {
                self.kept.pop();
                self.keep(&[b" ", line.trim_ascii(), b"\n"]);
            }
            return;
        }
        let Some(colon) = line.iter().position(|byte| *byte == b':') else {
            self.unfit_for_reuse = true;
            return;
        };
        let (name, value) = (line[..colon].trim_ascii(), line[colon + 1..].trim_ascii());
        self.unfit_for_reuse |= name.len() != colon;
        self.add_header(name, value);
    }

    fn add_header(&mut self, name: &[u8], value: &[u8]) {
        self.heed(name, value);
        self.last_was_kept = self.kept.len() + name.len() + value.len() < HEADERS_KEPT;
        if self.last_was_kept {
            self.kept.extend(name.iter().map(u8::to_ascii_lowercase));
            self.keep(&[b": ", value, b"\n"]);
        }
    }

    fn keep(&mut self, parts: &[&[u8]]) {
        parts.iter().for_each(|part| self.kept.extend_from_slice(part));
    }

    fn heed(&mut self, name: &[u8], value: &[u8]) {
        let lists = |wanted| value.split(|byte| *byte == b',').any(|item| is(item.trim_ascii(), wanted));
        let text = || capture::text(value, HEADERS_KEPT);
        if is(name, "content-length") {
            let length = leading_number(value).map(Framing::Length);
            let conflicts = self.framing != Framing::UntilClosed && length != Some(self.framing);
            self.unfit_for_reuse |= conflicts || length.is_none() || !value.iter().all(u8::is_ascii_digit);
            self.framing = length.filter(|_| self.framing != Framing::Chunked).unwrap_or(self.framing);
        } else if is(name, "transfer-encoding") {
            self.unfit_for_reuse |= self.framing != Framing::UntilClosed || !is(value, "chunked");
            self.framing = if lists("chunked") { Framing::Chunked } else { self.framing };
        } else if is(name, "connection") || is(name, "proxy-connection") {
            self.keep_alive |= lists("keep-alive");
            self.unfit_for_reuse |= lists("close");
        } else if is(name, "content-encoding") {
            self.compressed |= ["gzip", "x-gzip", "deflate"].into_iter().any(lists);
        } else if is(name, "retry-after") {
            self.retry_after.get_or_insert_with(text);
        } else if is(name, "location") {
            self.location.get_or_insert_with(text);
        }
    }
}

fn is(bytes: &[u8], word: &str) -> bool {
    bytes.eq_ignore_ascii_case(word.as_bytes())
}

fn leading_number(bytes: &[u8]) -> Option<u64> {
    str::from_utf8(bytes.split(|byte| !byte.is_ascii_digit()).next()?).ok()?.parse().ok()
}
