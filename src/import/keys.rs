//! Endpoints' keys as Svix's open-source server stores them: a marker, and the key, which may be encrypted.

use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chacha20poly1305::aead::Aead;
use chacha20poly1305::{KeyInit, XChaCha20Poly1305, XNonce};

/// From before keys had a marker.
const PLAIN_KEY_BYTES: usize = 24;
const ENCRYPTED: u8 = 0x80;
const NONCE_BYTES: usize = 24;

pub struct Keys(Option<XChaCha20Poly1305>);

impl Keys {
    pub fn new(main_secret: Option<&str>) -> Self {
        let derived =
            main_secret.map(|secret| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), b"main"));
        Self(derived.and_then(|key| XChaCha20Poly1305::new_from_slice(key.as_ref()).ok()))
    }

    /// As `whsec_` or `whsk_`. None if it cannot be read.
    pub fn read(&self, stored: &[u8]) -> Option<String> {
        if stored.len() == PLAIN_KEY_BYTES {
            return Some(format!("whsec_{}", STANDARD.encode(stored)));
        }
        let (marker, rest) = stored.split_first()?;
        let key = if marker & ENCRYPTED == 0 { rest.to_vec() } else { self.decrypt(rest)? };
        let prefix = ["whsec_", "whsk_"].get(usize::from(marker & !ENCRYPTED).checked_sub(1)?)?;
        Some(format!("{prefix}{}", STANDARD.encode(key)))
    }

    /// One that a rotation has replaced.
    pub fn read_old(&self, text: &str) -> Option<String> {
        if text.starts_with("whsec_") { Some(text.to_owned()) } else { self.read(&STANDARD.decode(text).ok()?) }
    }

    fn decrypt(&self, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, text) = sealed.split_first_chunk::<NONCE_BYTES>()?;
        self.0.as_ref()?.decrypt(&XNonce::from(*nonce), text).ok()
    }
}
