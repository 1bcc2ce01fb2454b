//! The portal's logo and colour.

use std::fmt::{self, Display};
use std::fs::File;
use std::io::Read;
use std::str::FromStr;

use bytes::Bytes;

const MOST_LOGO_BYTES: usize = 256 << 10;

pub struct Logo {
    pub media_type: &'static str,
    pub bytes: Bytes,
}

impl Logo {
    pub(super) fn read(path: &str) -> Result<Self, String> {
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(MOST_LOGO_BYTES as u64 + 1).read_to_end(&mut bytes));
        if read.map_err(|error| format!("cannot read {path}: {error}"))? > MOST_LOGO_BYTES {
            return Err(format!("{path} must be {} KiB at most", MOST_LOGO_BYTES >> 10));
        }
        let media_type = match &bytes[..] {
            [0x89, b'P', b'N', b'G', ..] => "image/png",
            [0xff, 0xd8, 0xff, ..] => "image/jpeg",
            [b'G', b'I', b'F', b'8', ..] => "image/gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
            text if String::from_utf8_lossy(text).contains("http://www.w3.org/2000/svg") => "image/svg+xml",
            _ => {
                return Err(format!(
                    "{path} is not a PNG, JPEG, GIF or WebP image, nor an SVG in UTF-8 with its xmlns"
                ));
            }
        };
        Ok(Self { media_type, bytes: bytes.into() })
    }
}

/// Red, green and blue.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Colour(pub [u8; 3]);

impl FromStr for Colour {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.strip_prefix('#').unwrap_or(text);
        let digits: String =
            digits.chars().flat_map(|digit| vec![digit; if digits.len() == 3 { 2 } else { 1 }]).collect();
        let channels = hex::decode(digits).ok().and_then(|channels| channels.try_into().ok());
        channels.map(Self).ok_or_else(|| format!("expected a colour such as #0a7d55, not `{text}`"))
    }
}

impl Display for Colour {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "#{}", hex::encode(self.0))
    }
}
