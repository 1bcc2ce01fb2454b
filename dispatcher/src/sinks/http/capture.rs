//! What is kept of an answer: its start, as text.

use std::io::Read;

use flate2::bufread::{DeflateDecoder, GzDecoder, ZlibDecoder};

pub const HEADERS_KEPT: usize = 2048;
const BODY_KEPT: usize = 4096;
/// A few bytes more than are kept, so that a character across the limit is dropped whole.
const BODY_NEEDED: usize = BODY_KEPT + 3;

pub struct KeptBody {
    bytes: Vec<u8>,
    compressed: bool,
}

impl KeptBody {
    pub fn new(compressed: bool) -> Self {
        Self { bytes: Vec::new(), compressed }
    }

    pub fn add(&mut self, bytes: &[u8]) {
        // Compression can also make text a little longer.
        let most = if self.compressed { 2 * BODY_KEPT } else { BODY_NEEDED };
        self.bytes.extend_from_slice(&bytes[..bytes.len().min(most - self.bytes.len())]);
    }

    pub fn into_text(self) -> String {
        let bytes = self.bytes.as_slice();
        let inflated = match bytes {
            [0x1f, 0x8b, ..] => inflate(GzDecoder::new(bytes)),
            // `deflate` means zlib's format, but some servers leave out its wrapping.
            _ if self.compressed => inflate(ZlibDecoder::new(bytes)).or_else(|| inflate(DeflateDecoder::new(bytes))),
            _ => None,
        };
        text(inflated.as_deref().unwrap_or(bytes), BODY_KEPT)
    }
}

/// What came out before an error counts, since only the start of the body is at hand.
fn inflate(decoder: impl Read) -> Option<Vec<u8>> {
    let mut inflated = Vec::new();
    let whole = decoder.take(BODY_NEEDED as u64).read_to_end(&mut inflated).is_ok();
    (whole || !inflated.is_empty()).then_some(inflated)
}

/// Any bytes as text that PostgreSQL can store.
pub fn text(bytes: &[u8], most: usize) -> String {
    let mut text = String::from_utf8_lossy(bytes).replace('\0', "\u{fffd}");
    text.truncate(text.floor_char_boundary(most));
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_bounded_and_storable() {
        assert_eq!(text("ab€".as_bytes(), 4), "ab");
        assert_eq!(text(b"\x00\xff", 100), "\u{fffd}\u{fffd}");
    }
}
