//! Standard Webhooks `v1a`: Ed25519 over `id.timestamp.body`.

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair as _};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::sealing::random_bytes;

#[derive(Clone, Serialize, Deserialize)]
pub struct Ed25519Key {
    seed: Vec<u8>,
    public: Vec<u8>,
}

impl Ed25519Key {
    pub fn generate() -> anyhow::Result<Self> {
        Self::from_seed(random_bytes())
    }

    pub fn from_seed(seed: [u8; 32]) -> anyhow::Result<Self> {
        let public = Ed25519KeyPair::from_seed_unchecked(&seed)?.public_key().as_ref().to_vec();
        Ok(Self { seed: seed.into(), public })
    }

    pub fn public_key(&self) -> String {
        format!("whpk_{}", STANDARD.encode(&self.public))
    }

    /// Its `kid` is its thumbprint, as RFC 7638 defines that.
    pub fn jwk(&self) -> Value {
        let x = URL_SAFE_NO_PAD.encode(&self.public);
        let kid = URL_SAFE_NO_PAD.encode(Sha256::digest(format!(r#"{{"crv":"Ed25519","kty":"OKP","x":"{x}"}}"#)));
        json!({ "kty": "OKP", "crv": "Ed25519", "x": x, "use": "sig", "alg": "EdDSA", "kid": kid })
    }

    pub fn signer(&self) -> anyhow::Result<Ed25519Signer> {
        Ok(Ed25519Signer(Ed25519KeyPair::from_seed_unchecked(&self.seed)?))
    }
}

pub struct Ed25519Signer(Ed25519KeyPair);

impl Ed25519Signer {
    /// One entry of the `webhook-signature` header.
    pub fn sign(&self, id: &str, timestamp: &str, body: &[u8]) -> String {
        let signed = [id.as_bytes(), b".", timestamp.as_bytes(), b".", body].concat();
        format!("v1a,{}", STANDARD.encode(self.0.sign(&signed)))
    }
}
