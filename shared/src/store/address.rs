//! `DATABASE_URL`, with the TLS options of libpq that the driver does not read itself.

use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};
use percent_encoding::percent_decode_str;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;

use super::failure::with_causes;
use crate::tls;

#[derive(Clone)]
pub struct DatabaseAddress {
    pub(super) config: Config,
    pub(super) tls: ClientConfig,
}

impl FromStr for DatabaseAddress {
    type Err = anyhow::Error;

    fn from_str(url: &str) -> anyhow::Result<Self> {
        let is_url = url.starts_with("postgres://") || url.starts_with("postgresql://");
        ensure!(is_url, "expected a URL such as postgres://user:password@host/database");
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut mode, mut root_file, mut others) = ("prefer", None, Vec::new());
        for option in query.split('&').filter(|option| !option.is_empty()) {
            match option.split_once('=') {
                Some(("sslmode", value)) => mode = value,
                Some(("sslrootcert", path)) => root_file = Some(percent_decode_str(path).decode_utf8_lossy()),
                _ => others.push(option),
            }
        }

        let config = format!("{base}?{}", others.join("&")).parse::<Config>();
        let mut config = config.map_err(|error| anyhow!(with_causes(&error)))?;
        let (ssl_mode, verified) = match mode {
            "disable" => (SslMode::Disable, false),
            "allow" | "prefer" => (SslMode::Prefer, root_file.is_some()),
            "require" => (SslMode::Require, root_file.is_some()),
            "verify-ca" | "verify-full" => (SslMode::Require, true),
            other => bail!("sslmode must be disable, prefer, require, verify-ca or verify-full, not `{other}`"),
        };
        config.ssl_mode(ssl_mode);
        let tls = match root_file.as_deref() {
            _ if !verified => unverified(),
            None | Some("system") => tls::client_config(None)?,
            Some(path) => tls::trusting(tls::read_roots(Path::new(path)).context("sslrootcert")?),
        };
        Ok(Self { config, tls })
    }
}

/// As in libpq, `prefer` and `require` encrypt without asking who is there.
fn unverified() -> ClientConfig {
    let verifier = AnyCertificate(crypto::aws_lc_rs::default_provider().signature_verification_algorithms);
    tls::builder().dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth()
}

#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

type Checked = Result<HandshakeSignatureValid, rustls::Error>;

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(&self, _: &[u8], _: &CertificateDer, _: &DigitallySignedStruct) -> Checked {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(&self, _: &[u8], _: &CertificateDer, _: &DigitallySignedStruct) -> Checked {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
