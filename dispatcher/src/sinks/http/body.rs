//! Reads an answer's body to its end, if it has a plain end and is short.

use super::capture::KeptBody;
use super::exchange::Exchange;
use super::head::Framing;

/// A body up to this size is read to its end, so that the connection can be used again.
const MOST_READ: u64 = 64 << 10;

/// None if the end was not reached, and then the next answer could not be told from the rest of this one.
pub async fn read(exchange: &mut Exchange<'_>, framing: Framing, kept: &mut KeptBody) -> Option<()> {
    exchange.allow(MOST_READ);
    match framing {
        Framing::Length(length) => read_exactly(exchange, length, kept).await,
        Framing::Chunked => read_chunks(exchange, kept).await,
        Framing::UntilClosed => read_exactly(exchange, u64::MAX, kept).await,
    }
}

async fn read_exactly(exchange: &mut Exchange<'_>, mut left: u64, kept: &mut KeptBody) -> Option<()> {
    while left > 0 {
        let bytes = exchange.bytes(left).await.ok()?;
        left -= bytes.len() as u64;
        kept.add(bytes);
    }
    Some(())
}

async fn read_chunks(exchange: &mut Exchange<'_>, kept: &mut KeptBody) -> Option<()> {
    loop {
        let line = exchange.line().await.ok()?;
        match chunk_size(line) {
            Some(0) => break,
            Some(size) => read_exactly(exchange, size, kept).await?,
            // Most likely a body that was never cut into chunks.
            None => {
                kept.add(line);
                return None;
            }
        }
        exchange.line().await.ok().filter(|rest| rest.is_empty())?;
    }
    // Trailers.
    while !exchange.line().await.ok()?.is_empty() {}
    Some(())
}

fn chunk_size(line: &[u8]) -> Option<u64> {
    let digits = line.split(|byte| *byte == b';').next()?.trim_ascii();
    u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}
