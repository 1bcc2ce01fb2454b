//! The signatures, and the keys behind them.

mod custom;
mod ed25519;
mod jwt;
mod rotation;
mod standard;
mod template;

pub use custom::{CustomSignature, CustomSigner, HmacAlgorithm, HmacEncoding, Signed};
pub use ed25519::{Ed25519Key, Ed25519Signer};
pub use jwt::{Claims, KeyPair, TOKEN_LIFETIME, TokenSigner};
pub use rotation::{Rotation, Schedule};
use serde::{Deserialize, Serialize};
pub use standard::{Secret, SecretError, Signer};

use crate::keywords;

keywords! {
    Scheme {
        Standard = "standard",
        Jwt = "jwt",
        Ed25519 = "ed25519",
        Svix = "svix",
    }
}

/// What is sealed in an app's row.
#[derive(Clone, Serialize, Deserialize)]
pub struct AppSecrets {
    pub secrets: Rotation<Secret>,
    pub key_pairs: Rotation<KeyPair>,
    /// Made when the scheme is first turned on, and kept from then on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ed25519_keys: Option<Rotation<Ed25519Key>>,
    /// What new endpoints start with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub custom_signature: Option<CustomSignature>,
    /// What a later release wrote.
    #[serde(flatten)]
    unknown: serde_json::Map<String, serde_json::Value>,
}

impl AppSecrets {
    pub fn generate() -> anyhow::Result<Self> {
        let (secrets, key_pairs) = (Rotation::new(Secret::generate()), Rotation::new(KeyPair::generate()?));
        Ok(Self { secrets, key_pairs, ed25519_keys: None, custom_signature: None, unknown: serde_json::Map::new() })
    }
}
