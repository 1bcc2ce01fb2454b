//! What went wrong in TLS, and how the receiver's owner can mend it.

use chrono::DateTime;
use rustls::pki_types::UnixTime;
use rustls::{AlertDescription, CertificateError, Error};

const TOO_OLD: &str = "The receiver needs TLS 1.3, or TLS 1.2 with ECDHE and AES-GCM or ChaCha20; CBC suites and RSA \
    key exchange are not offered";
const UNTRUSTED: &str = "Serve a certificate from a public authority together with its intermediate certificates \
    (the full chain), give its issuer as the endpoint's tls.ca_pem, or have the operator add that to \
    HOOKHAUL_EXTRA_CA_FILE";

pub fn explain(error: &Error) -> String {
    match error {
        Error::InvalidCertificate(error) => of_certificate(error),
        Error::AlertReceived(alert) => of_alert(*alert),
        Error::PeerIncompatible(_) => format!("the receiver offers only TLS that is too old. {TOO_OLD}"),
        Error::InvalidMessage(_) => {
            "this port does not answer in TLS. Check the URL's port, or start it with http:// if the receiver has no TLS"
                .to_owned()
        }
        other => other.to_string(),
    }
}

/// For an error after the handshake. In TLS 1.3 that is when a client certificate is refused.
pub fn explain_text(text: &str) -> String {
    let mut alerts = (0..=u8::MAX).map(AlertDescription::from);
    alerts.find(|alert| text == Error::AlertReceived(*alert).to_string()).map_or_else(|| text.to_owned(), of_alert)
}

fn of_alert(alert: AlertDescription) -> String {
    use AlertDescription::*;
    match alert {
        HandshakeFailure | InsufficientSecurity => {
            format!("the receiver shares no cipher suite with us, or demands a client certificate. {TOO_OLD}")
        }
        ProtocolVersion => format!("the receiver accepts neither TLS 1.2 nor 1.3. {TOO_OLD}"),
        CertificateRequired | BadCertificate | UnknownCA | CertificateUnknown | CertificateExpired => {
            "the receiver demands a client certificate, and got none that it accepts".to_owned()
        }
        UnrecognisedName | InternalError => {
            "the receiver ended the handshake. Check that it has a certificate for the URL's host".to_owned()
        }
        other => format!("the receiver ended the handshake with the alert {other:?}. Its log should say why"),
    }
}

fn of_certificate(error: &CertificateError) -> String {
    use CertificateError::*;
    let problem = match error {
        UnknownIssuer | BadSignature => format!("is not from a trusted issuer, or lacks an intermediate. {UNTRUSTED}"),
        ExpiredContext { not_after, .. } => format!("expired on {}. Renew it", date(*not_after)),
        NotValidYetContext { not_before, .. } => {
            format!("is not valid until {}. Check the clock of the machine that issued it", date(*not_before))
        }
        NotValidForNameContext { expected, .. } => format!(
            "is not for {}. Use a host that it names, or add this one to its subject alternative names",
            expected.to_str()
        ),
        UnsupportedSignatureAlgorithmContext { .. } | UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => {
            "uses an algorithm that is not accepted, such as SHA-1. Have it issued again with SHA-256".to_owned()
        }
        InvalidPurpose | InvalidPurposeContext { .. } => {
            "is not meant for a server. Have it issued again with the key usage serverAuth".to_owned()
        }
        Other(other) => match other.0.downcast_ref() {
            Some(webpki::Error::CaUsedAsEndEntity) => format!("is self-signed, or is an authority's own. {UNTRUSTED}"),
            Some(webpki::Error::UnsupportedCertVersion) => {
                "is of X.509 version 1. Have it issued again with subject alternative names".to_owned()
            }
            _ => format!("cannot be used: {other}"),
        },
        other => format!("cannot be used: {other}"),
    };
    format!("the receiver's certificate {problem}")
}

fn date(time: UnixTime) -> String {
    DateTime::from_timestamp(time.as_secs() as i64, 0).unwrap_or_default().to_string()
}
