//! Checks a server's certificate. It is rustls's own check, but that a certificate may be trusted for itself,
//! as in OpenSSL, and that libpq's weaker modes can ask for less.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WantsClientCert, verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms, aws_lc_rs};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, ConfigBuilder, DigitallySignedStruct, Error, SignatureScheme};

use super::certificate::Certificate;
use super::trust::Trust;

/// Whatever is checked of the certificate, the server must prove that it holds its key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Check {
    Nothing,
    Issuer,
    IssuerAndName,
    /// As libpq does, takes the common name of a certificate that lists no other.
    IssuerAndAnyName,
}

pub(super) fn builder(trust: Trust, check: Check) -> ConfigBuilder<ClientConfig, WantsClientCert> {
    let provider = aws_lc_rs::default_provider();
    let verifier = Verifier { trust, check, algorithms: provider.signature_verification_algorithms };
    ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .expect("the provider supports the default versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    check: Check,
    algorithms: WebPkiSupportedAlgorithms,
}

type Signed = Result<HandshakeSignatureValid, Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.check == Check::Nothing {
            return Ok(ServerCertVerified::assertion());
        }
        let trusted_itself = self.trust.holds(certificate);
        if trusted_itself {
            check_dates(&fields(certificate)?, now)?;
        } else {
            let (parsed, roots) = (certificate.try_into()?, self.trust.roots());
            verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, self.algorithms.all)?;
        }
        if self.check != Check::Issuer {
            check_name(certificate, name, trusted_itself || self.check == Check::IssuerAndAnyName)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(&self, message: &[u8], by: &CertificateDer, signed: &DigitallySignedStruct) -> Signed {
        if ParsedCertificate::try_from(by).is_ok() {
            return crypto::verify_tls12_signature(message, by, signed, &self.algorithms);
        }
        let Certificate { key_algorithm, key, .. } = fields(by)?;
        let of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let valid = of_scheme
            .flat_map(|(_, algorithms)| *algorithms)
            .filter(|algorithm| *algorithm.public_key_alg_id() == *key_algorithm)
            .any(|algorithm| algorithm.verify_signature(key, message, signed.signature()).is_ok());
        valid.then(HandshakeSignatureValid::assertion).ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(&self, message: &[u8], by: &CertificateDer, signed: &DigitallySignedStruct) -> Signed {
        if ParsedCertificate::try_from(by).is_ok() {
            return crypto::verify_tls13_signature(message, by, signed, &self.algorithms);
        }
        crypto::verify_tls13_signature_with_raw_key(message, &fields(by)?.key_info.into(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn fields<'a>(certificate: &'a CertificateDer) -> Result<Certificate<'a>, CertificateError> {
    Certificate::parse(certificate).ok_or(CertificateError::BadEncoding)
}

fn check_dates(certificate: &Certificate, now: UnixTime) -> Result<(), CertificateError> {
    let [not_before, not_after] = [certificate.not_before, certificate.not_after]
        .map(|date| UnixTime::since_unix_epoch((date - chrono::DateTime::UNIX_EPOCH).to_std().unwrap_or_default()));
    match now {
        time if time < not_before => Err(CertificateError::NotValidYetContext { time, not_before }),
        time if time > not_after => Err(CertificateError::ExpiredContext { time, not_after }),
        _ => Ok(()),
    }
}

fn check_name(certificate: &CertificateDer, name: &ServerName, common_name_counts: bool) -> Result<(), Error> {
    match common_name_counts.then(|| Certificate::parse(certificate)?.only_name).flatten() {
        Some(only) if covers(only, name.to_str().trim_end_matches('.'), matches!(name, ServerName::DnsName(_))) => {
            Ok(())
        }
        Some(only) => {
            let (expected, presented) = (name.to_owned(), vec![only.to_owned()]);
            Err(CertificateError::NotValidForNameContext { expected, presented }.into())
        }
        None => verify_server_name(&certificate.try_into()?, name),
    }
}

fn covers(pattern: &str, host: &str, wildcard_counts: bool) -> bool {
    match (pattern.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((_, parent))) => wildcard_counts && domain.eq_ignore_ascii_case(parent),
        _ => pattern.eq_ignore_ascii_case(host),
    }
}
