//! Secrets at rest: JSON under AES-256-GCM, stored as `key id (4) | nonce (12) | ciphertext | tag`.

use std::fmt;
use std::str::FromStr;

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

pub const KEY_ID_BYTES: usize = 4;

pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system's random source works");
    bytes
}

#[derive(Debug, thiserror::Error)]
pub enum UnsealError {
    #[error("stored secrets were sealed with a key that is missing from HOOKHAUL_ENCRYPTION_KEY (key id {0})")]
    MissingKey(String),
    #[error("a stored secret is damaged")]
    Damaged,
}

pub struct EncryptionKey {
    id: Vec<u8>,
    cipher: RandomizedNonceKey,
}

impl FromStr for EncryptionKey {
    type Err = &'static str;

    fn from_str(base64: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected base64 of 32 bytes; make one with `openssl rand -base64 32`";
        let bytes = STANDARD.decode(base64).map_err(|_| EXPECTED)?;
        let cipher = RandomizedNonceKey::new(&AES_256_GCM, &bytes).map_err(|_| EXPECTED)?;
        Ok(Self { id: Sha256::digest(&bytes)[..KEY_ID_BYTES].to_vec(), cipher })
    }
}

/// The first key seals, and all of them open.
pub struct Sealer {
    first: EncryptionKey,
    others: Vec<EncryptionKey>,
}

impl Sealer {
    pub fn new(keys: Vec<EncryptionKey>) -> Option<Self> {
        let mut keys = keys.into_iter();
        Some(Self { first: keys.next()?, others: keys.collect() })
    }

    pub fn sealing_key_id(&self) -> &[u8] {
        &self.first.id
    }

    pub fn key(&self, id: &[u8]) -> Result<&EncryptionKey, UnsealError> {
        let mut keys = std::iter::once(&self.first).chain(&self.others);
        keys.find(|key| key.id == id).ok_or_else(|| UnsealError::MissingKey(hex::encode(id)))
    }

    /// `owner` is the id of the row, so that sealed bytes copied to another row do not open.
    pub fn seal(&self, owner: impl fmt::Display, value: &impl Serialize) -> Vec<u8> {
        let mut text = serde_json::to_vec(value).expect("secrets are plain data");
        let nonce = (self.first.cipher)
            .seal_in_place_append_tag(Aad::from(owner.to_string()), &mut text)
            .expect("secrets are far below the cipher's size limit");
        [&self.first.id[..], &nonce.as_ref()[..], &text].concat()
    }

    pub fn open<T: DeserializeOwned>(&self, owner: impl fmt::Display, sealed: &[u8]) -> Result<T, UnsealError> {
        let (key_id, rest) = sealed.split_first_chunk::<KEY_ID_BYTES>().ok_or(UnsealError::Damaged)?;
        let (nonce, text) = rest.split_first_chunk::<NONCE_LEN>().ok_or(UnsealError::Damaged)?;
        let mut text = text.to_vec();
        let opened = (self.key(key_id)?.cipher)
            .open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(owner.to_string()), &mut text)
            .map_err(|_| UnsealError::Damaged)?;
        serde_json::from_slice(opened).map_err(|_| UnsealError::Damaged)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sealer(seeds: &[u8]) -> Sealer {
        Sealer::new(seeds.iter().map(|seed| STANDARD.encode([*seed; 32]).parse().unwrap()).collect()).unwrap()
    }

    #[test]
    fn any_listed_key_opens_but_only_for_the_owner() {
        let sealed = sealer(&[1]).seal("row", &"secret");
        assert_eq!(sealer(&[2, 1]).open::<String>("row", &sealed).unwrap(), "secret");
        assert!(matches!(sealer(&[2]).open::<String>("row", &sealed), Err(UnsealError::MissingKey(_))));
        assert!(matches!(sealer(&[1]).open::<String>("other", &sealed), Err(UnsealError::Damaged)));
    }
}
