//! Who we trust when we are the client.

use std::path::Path;

use anyhow::{Context, ensure};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ConfigBuilder, RootCertStore, WantsVerifier};

/// Trusts the system's roots, and those in `extra_ca`.
pub fn client_config(extra_ca: Option<&Path>) -> anyhow::Result<ClientConfig> {
    let mut roots = extra_ca.map(read_roots).transpose()?.unwrap_or_else(RootCertStore::empty);
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    Ok(trusting(roots))
}

pub fn trusting(roots: RootCertStore) -> ClientConfig {
    builder().with_root_certificates(roots).with_no_client_auth()
}

pub(crate) fn builder() -> ConfigBuilder<ClientConfig, WantsVerifier> {
    ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .expect("the provider supports the default versions")
}

pub fn read_roots(path: &Path) -> anyhow::Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    let cannot_read = || format!("cannot read certificates from {}", path.display());
    for certificate in CertificateDer::pem_file_iter(path).with_context(cannot_read)? {
        roots.add(certificate.with_context(cannot_read)?).with_context(cannot_read)?;
    }
    ensure!(!roots.is_empty(), "{} holds no PEM certificate", path.display());
    Ok(roots)
}
