//! The certificates that may vouch for a server.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

/// Cheap to clone.
#[derive(Debug, Clone)]
pub struct Trust {
    roots: Arc<RootCertStore>,
    /// Those that a person chose. A server may present one of them as its own.
    chosen: Arc<[CertificateDer<'static>]>,
}

impl Trust {
    pub fn system_and(extra: Option<&Path>) -> anyhow::Result<Self> {
        let mut trust = extra.map(Self::from_file).transpose()?.unwrap_or_else(|| RootCertStore::empty().into());
        Arc::make_mut(&mut trust.roots).add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        Ok(trust)
    }

    pub fn from_file(path: &Path) -> anyhow::Result<Self> {
        let cannot_read = || format!("cannot read certificates from {}", path.display());
        let certificates = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let certificates = certificates.with_context(cannot_read)?;
        ensure!(!certificates.is_empty(), "{} holds no PEM certificate", path.display());
        Self::only(certificates).with_context(cannot_read)
    }

    pub(super) fn only(certificates: Vec<CertificateDer<'static>>) -> Result<Self, rustls::Error> {
        let mut roots = RootCertStore::empty();
        certificates.iter().try_for_each(|certificate| roots.add(certificate.clone()))?;
        Ok(Self { roots: Arc::new(roots), chosen: certificates.into() })
    }

    pub(super) fn and(&self, other: &Self) -> Self {
        let roots = self.roots.roots.iter().chain(&other.roots.roots).cloned().collect();
        Self { roots: Arc::new(roots), chosen: self.chosen.iter().chain(&*other.chosen).cloned().collect() }
    }

    pub(super) fn roots(&self) -> &RootCertStore {
        &self.roots
    }

    pub(super) fn holds(&self, certificate: &CertificateDer) -> bool {
        self.chosen.iter().any(|chosen| chosen == certificate)
    }
}

impl From<RootCertStore> for Trust {
    fn from(roots: RootCertStore) -> Self {
        Self { roots: Arc::new(roots), chosen: Arc::default() }
    }
}
