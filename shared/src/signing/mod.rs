//! The two signatures, and the keys behind them.

mod jwt;
mod rotation;
mod standard;

use std::collections::BTreeMap;

pub use jwt::{Claims, KeyPair, TOKEN_LIFETIME, TokenSigner};
pub use rotation::Rotation;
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
}

/// What is sealed in an endpoint's row.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct EndpointSecrets {
    /// Used in place of the app's.
    pub secrets: Option<Rotation<Secret>>,
    pub headers: BTreeMap<String, String>,
}
