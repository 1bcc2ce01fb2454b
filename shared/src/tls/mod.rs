//! TLS when we are the client: who we trust, and who we say we are.

mod certificate;
mod identity;
#[cfg(test)]
mod tests;
mod trust;
mod verifier;

use std::path::Path;

use rustls::{ClientConfig, RootCertStore};

pub use self::identity::{EXPIRY_WARNING, Identity, IdentityError};
pub use self::trust::Trust;
pub use self::verifier::Check;

/// Trusts the system's roots, and those in `extra_ca`.
pub fn client_config(extra_ca: Option<&Path>) -> anyhow::Result<ClientConfig> {
    Ok(verifying(Trust::system_and(extra_ca)?, Check::IssuerAndName))
}

pub fn verifying(trust: Trust, check: Check) -> ClientConfig {
    verifier::builder(trust, check).with_no_client_auth()
}

pub fn trusting(roots: RootCertStore) -> ClientConfig {
    verifying(roots.into(), Check::IssuerAndName)
}

pub fn read_roots(path: &Path) -> anyhow::Result<RootCertStore> {
    Ok(Trust::from_file(path)?.roots().clone())
}
