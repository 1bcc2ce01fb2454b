//! Standard Webhooks `v1`: HMAC-SHA256 over `id.timestamp.body`. As in Svix, an endpoint's secret can be an Ed25519
//! key instead, which signs the same text as `v1a`.

use std::str::FromStr;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use serde::{Deserialize, Serialize};

use super::ed25519::{Ed25519Key, Ed25519Signer};
use crate::sealing::random_bytes;

const PREFIX: &str = "whsec_";
const PRIVATE_KEY_PREFIX: &str = "whsk_";
const SEED_IS_A_KEY: &str = "any 32 bytes are the seed of a key";

#[derive(Debug, thiserror::Error)]
#[error("expected `whsec_` and base64 of 16 to 75 bytes")]
pub struct SecretError;

/// It has no `Debug` or `Display`, so that it cannot reach a log by accident.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret(Kind);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
enum Kind {
    Shared(Vec<u8>),
    Ed25519 { seed: [u8; 32] },
}

impl Secret {
    pub fn generate() -> Self {
        Self(Kind::Shared(random_bytes::<32>().into()))
    }

    pub fn generate_ed25519() -> Self {
        Self(Kind::Ed25519 { seed: random_bytes() })
    }

    /// A new one of the same kind.
    pub fn another(&self) -> Self {
        if matches!(self.0, Kind::Shared(_)) { Self::generate() } else { Self::generate_ed25519() }
    }

    /// Also reads `whsk_` and base64 of a seed and its public key.
    pub fn of_any_kind(text: &str) -> Result<Self, SecretError> {
        let Some(base64) = text.trim().strip_prefix(PRIVATE_KEY_PREFIX) else { return text.parse() };
        let bytes = STANDARD_PAD_INDIFFERENT.decode(base64).map_err(|_| SecretError)?;
        let (&seed, public) = bytes.split_first_chunk().ok_or(SecretError)?;
        let secret = Self(Kind::Ed25519 { seed });
        if secret.reveal().strip_prefix("whpk_") == Some(&STANDARD.encode(public)) {
            Ok(secret)
        } else {
            Err(SecretError)
        }
    }

    pub fn strength_in_bytes(&self) -> usize {
        match &self.0 {
            Kind::Shared(bytes) => bytes.len(),
            Kind::Ed25519 { seed } => seed.len(),
        }
    }

    /// What a receiver needs, which of an Ed25519 key is the public half.
    pub fn reveal(&self) -> String {
        match &self.0 {
            Kind::Shared(bytes) => format!("{PREFIX}{}", STANDARD.encode(bytes)),
            Kind::Ed25519 { seed } => Ed25519Key::from_seed(*seed).expect(SEED_IS_A_KEY).public_key(),
        }
    }

    pub fn signer(&self) -> Signer {
        match &self.0 {
            Kind::Shared(bytes) => Signer::Shared(Box::new(hmac::Key::new(hmac::HMAC_SHA256, bytes))),
            Kind::Ed25519 { seed } => {
                Signer::Ed25519(Ed25519Key::from_seed(*seed).and_then(|key| key.signer()).expect(SEED_IS_A_KEY))
            }
        }
    }
}

impl FromStr for Secret {
    type Err = SecretError;

    fn from_str(text: &str) -> Result<Self, SecretError> {
        let base64 = text.trim().strip_prefix(PREFIX).ok_or(SecretError)?;
        let bytes = STANDARD_PAD_INDIFFERENT.decode(base64).map_err(|_| SecretError)?;
        if (16..=75).contains(&bytes.len()) { Ok(Self(Kind::Shared(bytes))) } else { Err(SecretError) }
    }
}

/// A secret made ready to sign many times.
pub enum Signer {
    Shared(Box<hmac::Key>),
    Ed25519(Ed25519Signer),
}

impl Signer {
    /// One entry of the `webhook-signature` header.
    pub fn sign(&self, id: &str, timestamp: &str, body: &[u8]) -> String {
        let mut mac = match self {
            Self::Shared(key) => hmac::Context::with_key(key),
            Self::Ed25519(key) => return key.sign(id, timestamp, body),
        };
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
