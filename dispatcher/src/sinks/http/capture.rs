//! What is kept of an answer: its start, as text.

use std::io::Read;

use flate2::bufread::{DeflateDecoder, GzDecoder, ZlibDecoder};

pub const HEADERS_KEPT: usize = 2048;
const BODY_KEPT: usize = 4096;
/// A few bytes more than are kept are read, so that a character across the limit is dropped whole.
const SPARE: usize = 3;

pub struct KeptBody {
    bytes: Vec<u8>,
    compressed: bool,
    most: usize,
}

impl KeptBody {
    pub fn new(compressed: bool) -> Self {
        Self::up_to(BODY_KEPT, compressed)
    }

    pub fn up_to(most: usize, compressed: bool) -> Self {
        Self { bytes: Vec::new(), compressed, most }
    }

    pub fn is_full(&self) -> bool {
        self.room() == 0
    }

    pub fn add(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(&bytes[..bytes.len().min(self.room())]);
    }

    fn room(&self) -> usize {
        // Compression can also make text a little longer.
        let needed = if self.compressed { 2 * self.most } else { self.most + SPARE };
        needed - self.bytes.len()
    }

    pub fn into_text(self) -> String {
        let (bytes, most) = (self.bytes.as_slice(), self.most);
        let inflated = match bytes {
            [0x1f, 0x8b, ..] => inflate(GzDecoder::new(bytes), most),
            // `deflate` means zlib's format, but some servers leave out its wrapping.
            _ if self.compressed => {
                inflate(ZlibDecoder::new(bytes), most).or_else(|| inflate(DeflateDecoder::new(bytes), most))
            }
            _ => None,
        };
        text(inflated.as_deref().unwrap_or(bytes), most)
    }
}

/// What came out before an error counts, since only the start of the body is at hand.
fn inflate(decoder: impl Read, most: usize) -> Option<Vec<u8>> {
    let mut inflated = Vec::new();
    let whole = decoder.take((most + SPARE) as u64).read_to_end(&mut inflated).is_ok();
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
