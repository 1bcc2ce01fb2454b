//! Standard Webhooks `v1`: HMAC-SHA256 over `id.timestamp.body`.

use std::str::FromStr;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use serde::{Deserialize, Serialize};

use crate::sealing::random_bytes;

const PREFIX: &str = "whsec_";

#[derive(Debug, thiserror::Error)]
#[error("expected `whsec_` and base64 of 16 to 64 bytes")]
pub struct SecretError;

/// It has no `Debug` or `Display`, so that it cannot reach a log by accident.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret(Vec<u8>);

impl Secret {
    pub fn generate() -> Self {
        Self(random_bytes::<32>().into())
    }

    pub fn reveal(&self) -> String {
        format!("{PREFIX}{}", STANDARD.encode(&self.0))
    }

    pub fn signer(&self) -> Signer {
        Signer(hmac::Key::new(hmac::HMAC_SHA256, &self.0))
    }
}

impl FromStr for Secret {
    type Err = SecretError;

    fn from_str(text: &str) -> Result<Self, SecretError> {
        let base64 = text.trim().strip_prefix(PREFIX).ok_or(SecretError)?;
        let bytes = STANDARD_PAD_INDIFFERENT.decode(base64).map_err(|_| SecretError)?;
        if (16..=64).contains(&bytes.len()) { Ok(Self(bytes)) } else { Err(SecretError) }
    }
}

/// A secret made ready to sign many times.
pub struct Signer(hmac::Key);

impl Signer {
    /// One entry of the `webhook-signature` header.
    pub fn sign(&self, id: &str, timestamp: &str, body: &[u8]) -> String {
        let mut mac = hmac::Context::with_key(&self.0);
        for part in [id.as_bytes(), b".", timestamp.as_bytes(), b".", body] {
            mac.update(part);
        }
        let mut signature = String::from("v1,");
        STANDARD.encode_string(mac.sign(), &mut signature);
        signature
    }

    /// Whether any entry of a `webhook-signature` header is this secret's.
    pub fn verifies(&self, id: &str, timestamp: &str, body: &[u8], header: &str) -> bool {
        let expected = self.sign(id, timestamp, body);
        let equal = aws_lc_rs::constant_time::verify_slices_are_equal;
        header.split(' ').any(|entry| equal(entry.as_bytes(), expected.as_bytes()).is_ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pasted_secret_reads_back_and_a_short_one_is_refused() {
        let secret = Secret::generate().reveal();
        assert_eq!(format!("{secret}\r\n").parse::<Secret>().unwrap().reveal(), secret);
        assert!("whsec_c2hvcnQ=".parse::<Secret>().is_err());
        assert!(secret.trim_start_matches(PREFIX).parse::<Secret>().is_err());
    }
}
