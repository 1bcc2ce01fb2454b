//! The two signatures, and the keys behind them.

mod jwt;
mod rotation;
mod standard;

pub use jwt::{Claims, KeyPair, TOKEN_LIFETIME, TokenSigner};
pub use rotation::{Rotation, Schedule};
use serde::{Deserialize, Serialize};
pub use standard::{Secret, SecretError, Signer};

use crate::keywords;

keywords! {
    Scheme {
        Standard = "standard",
        Jwt = "jwt",
    }
}

/// What is sealed in an app's row.
#[derive(Clone, Serialize, Deserialize)]
pub struct AppSecrets {
    pub secrets: Rotation<Secret>,
    pub key_pairs: Rotation<KeyPair>,
    /// What a later release wrote.
    #[serde(flatten)]
    unknown: serde_json::Map<String, serde_json::Value>,
}

impl AppSecrets {
    pub fn generate() -> anyhow::Result<Self> {
        let (secrets, key_pairs) = (Rotation::new(Secret::generate()), Rotation::new(KeyPair::generate()?));
        Ok(Self { secrets, key_pairs, unknown: serde_json::Map::new() })
    }
}
