//! A client certificate, roots of one's own, or both, read from PEM as people paste it.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use chrono::{DateTime, TimeDelta, Utc};
use rustls::ClientConfig;
use rustls::client::Resumption;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SigningKey, SingleCertAndKey};
use sha2::{Digest, Sha256};

use super::certificate::Certificate;
use super::trust::Trust;
use super::verifier::{self, Check};

/// How long before a client certificate expires its owner is told.
pub const EXPIRY_WARNING: TimeDelta = TimeDelta::days(14);

const CHAIN: &str = "client_cert_pem";
const KEY: &str = "client_key_pem";
const ROOTS: &str = "ca_pem";
/// An identity talks to few servers, and there may be many identities.
const SESSIONS_KEPT: usize = 32;

#[derive(Clone, Default)]
pub struct Identity {
    client: Option<Arc<CertifiedKey>>,
    roots: Option<Trust>,
    keeps_usual_roots: bool,
    fingerprint: [u8; 32],
}

/// It never repeats what was given.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field} {problem}")]
pub struct IdentityError {
    pub field: &'static str,
    pub problem: &'static str,
}

type Result<T> = std::result::Result<T, IdentityError>;

impl Identity {
    pub fn from_pem(chain: Option<&str>, key: Option<&str>, roots: Option<&str>) -> Result<Self> {
        let client = match (chain, key) {
            (Some(chain), Some(key)) => Some(Arc::new(pair(certificates(CHAIN, chain)?, signing_key(key)?)?)),
            (Some(_), None) => return Err(error(KEY, "is needed with a client certificate")),
            (None, Some(_)) => return Err(error(CHAIN, "is needed with a client key")),
            (None, None) => None,
        };
        let trust = |text| Trust::only(certificates(ROOTS, text)?).map_err(|_| error(ROOTS, DAMAGED_CERTIFICATE));
        // The key is left out, since it has been seen to belong to the chain.
        let [of_chain, of_roots] = [chain, roots].map(|text| Sha256::digest(text.unwrap_or_default()));
        let fingerprint = Sha256::new().chain_update(of_chain).chain_update(of_roots).finalize().into();
        Ok(Self { client, roots: roots.map(trust).transpose()?, keeps_usual_roots: false, fingerprint })
    }

    /// The whole installation's.
    pub fn from_files(chain: &Path, key: &Path) -> anyhow::Result<Self> {
        let setting = |field| if field == KEY { "HOOKHAUL_CLIENT_KEY_FILE" } else { "HOOKHAUL_CLIENT_CERT_FILE" };
        let read = |field, path: &Path| {
            fs::read_to_string(path).with_context(|| format!("{}: cannot read {}", setting(field), path.display()))
        };
        Self::from_pem(Some(&read(CHAIN, chain)?), Some(&read(KEY, key)?), None)
            .map_err(|error| anyhow!("{}: {}", setting(error.field), error.problem))
    }

    /// For another server than the one whose roots were given: those then add to the usual ones.
    pub fn keeping_usual_roots(self) -> Self {
        Self { keeps_usual_roots: true, fingerprint: Sha256::digest(self.fingerprint).into(), ..self }
    }

    /// Presents the other's certificate if it has none of its own.
    pub fn or(&self, other: Option<&Self>) -> Self {
        Self { client: self.client.clone().or_else(|| other?.client.clone()), ..self.clone() }
    }

    /// Equal only for identities that present the same certificate and trust the same roots.
    pub fn fingerprint(&self) -> [u8; 32] {
        self.fingerprint
    }

    /// Of the client certificate.
    pub fn expires_at(&self) -> Option<DateTime<Utc>> {
        Some(Certificate::parse(self.client.as_ref()?.cert.first()?)?.not_after)
    }

    /// Each has a store of sessions to itself, so that no identity can resume another's.
    pub fn client_config(&self, usual_roots: &Trust) -> ClientConfig {
        let roots = match &self.roots {
            Some(own) if self.keeps_usual_roots => own.and(usual_roots),
            own => own.as_ref().unwrap_or(usual_roots).clone(),
        };
        let builder = verifier::builder(roots, Check::IssuerAndName);
        let mut config = match &self.client {
            Some(client) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(client.clone()))),
            None => builder.with_no_client_auth(),
        };
        config.resumption = Resumption::in_memory_sessions(SESSIONS_KEPT);
        config
    }
}

const DAMAGED_CERTIFICATE: &str = "holds a certificate that is damaged or cut short";

fn error(field: &'static str, problem: &'static str) -> IdentityError {
    IdentityError { field, problem }
}

/// Without the byte-order mark, indentation and escaped line ends that copying brings along.
fn tidy(text: &str) -> String {
    let text = text.trim_start_matches('\u{feff}').replace("\\r", "").replace("\\n", "\n");
    text.lines().flat_map(|line| [line.trim(), "\n"]).collect()
}

fn certificates(field: &'static str, text: &str) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_slice_iter(tidy(text).as_bytes()).collect::<std::result::Result<Vec<_>, _>>() {
        Ok(found) if found.is_empty() => Err(error(field, "holds no `-----BEGIN CERTIFICATE-----`")),
        Ok(found) if found.iter().all(|certificate| Certificate::parse(certificate).is_some()) => Ok(found),
        _ => Err(error(field, DAMAGED_CERTIFICATE)),
    }
}

fn signing_key(text: &str) -> Result<Arc<dyn SigningKey>> {
    if text.contains("BEGIN ENCRYPTED PRIVATE KEY") || text.contains("Proc-Type: 4,ENCRYPTED") {
        return Err(error(KEY, "is encrypted; `openssl pkey -in FILE` prints it without its passphrase"));
    }
    let key = PrivateKeyDer::from_pem_slice(tidy(text).as_bytes()).map_err(|cause| match cause {
        pem::Error::NoItemsFound => error(KEY, "holds no private key in PEM (PKCS#8, PKCS#1 or SEC1)"),
        _ => error(KEY, "is damaged or cut short"),
    })?;
    aws_lc_rs::sign::any_supported_type(&key)
        .map_err(|_| error(KEY, "is damaged, or is not RSA of 2048 bits or more, P-256, P-384, P-521 or Ed25519"))
}

/// The certificate of the key must come first, and exported chains often have it last.
fn pair(mut chain: Vec<CertificateDer<'static>>, key: Arc<dyn SigningKey>) -> Result<CertifiedKey> {
    let public = key.public_key();
    let is_of_key = |certificate: &CertificateDer| {
        Certificate::parse(certificate).zip(public.as_ref()).is_some_and(|(fields, key)| *fields.key_info == **key)
    };
    let place = chain.iter().position(is_of_key).ok_or(error(KEY, "is not the key of the client certificate"))?;
    chain[..=place].reverse();
    Ok(CertifiedKey::new(chain, key))
}
