//! Payloads of an exact size that carry their event's number.

use bytes::Bytes;
use hookhaul_shared::sealing::random_bytes;

pub const EVENT_NAME: &str = "bench.event";
const OPENING: &str = r#"{"n":""#;
const DIGITS: usize = 8;

pub struct Template {
    text: Vec<u8>,
    number_at: usize,
}

impl Template {
    /// The padding is random letters, so that the database compresses it no better than real data.
    pub fn new(before: &str, payload_bytes: usize, after: &str) -> Self {
        let (head, tail) = (format!(r#"{OPENING}{:DIGITS$}","pad":""#, ""), r#""}"#);
        let letters = std::iter::repeat_with(random_bytes::<1024>).flatten().map(|byte| b'a' + byte % 26);
        let padding = letters.take(payload_bytes - head.len() - tail.len());
        let text = before.bytes().chain(head.bytes()).chain(padding).chain(tail.bytes()).chain(after.bytes());
        Self { text: text.collect(), number_at: before.len() + OPENING.len() }
    }

    pub fn numbered(&self, event: usize) -> Bytes {
        let mut text = self.text.clone();
        text[self.number_at..][..DIGITS].copy_from_slice(format!("{event:0DIGITS$}").as_bytes());
        text.into()
    }
}

pub fn number_in(body: &[u8]) -> Option<usize> {
    let at = body.windows(OPENING.len()).position(|window| window == OPENING.as_bytes())? + OPENING.len();
    str::from_utf8(body.get(at..at + DIGITS)?).ok()?.parse().ok()
}
