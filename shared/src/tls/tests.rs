//! Against what the `openssl` command really writes.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::time_provider::TimeProvider;
use rustls::version::{TLS12, TLS13};
use rustls::{
    CertificateError, ClientConfig, ClientConnection, Connection, Error, RootCertStore, ServerConfig, ServerConnection,
    SupportedProtocolVersion,
};

use super::certificate::Certificate;
use super::{Check, Identity, Trust, verifying};

const EC: &str = "ecparam -genkey -name prime256v1";
const SELF_SIGN: &str = "req -x509 -days 2 -subj /CN=hooks.test -key /dev/stdin";

fn openssl(arguments: &str, input: &str) -> String {
    let script = format!(r#"printf %s "$0" | openssl {arguments}"#);
    let output = Command::new("sh").args(["-c", &script, input]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// A self-signed certificate and its key.
fn made_by(generate: &str) -> (String, String) {
    let key = openssl(generate, "");
    (openssl(SELF_SIGN, &key), key)
}

fn der(certificate: &str) -> CertificateDer<'static> {
    CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()
}

fn no_roots() -> Trust {
    RootCertStore::empty().into()
}

fn server(
    certificate: &str,
    key: &str,
    version: &'static SupportedProtocolVersion,
    clients: Option<&str>,
) -> ServerConfig {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let key = aws_lc_rs::sign::any_supported_type(&PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap()).unwrap();
    let verifier = clients.map_or_else(WebPkiClientVerifier::no_client_auth, |issuer| {
        let roots = Trust::only(vec![der(issuer)]).unwrap().roots().clone();
        WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap()
    });
    let builder = ServerConfig::builder_with_provider(provider).with_protocol_versions(&[version]).unwrap();
    let certified = SingleCertAndKey::from(CertifiedKey::new(vec![der(certificate)], key));
    builder.with_client_cert_verifier(verifier).with_cert_resolver(Arc::new(certified))
}

fn handshake(client: ClientConfig, server: ServerConfig, name: &'static str) -> Result<(), Error> {
    let mut from = Connection::from(ClientConnection::new(client.into(), name.try_into().unwrap())?);
    let mut to = Connection::from(ServerConnection::new(server.into())?);
    while from.wants_write() {
        let mut bytes = Vec::new();
        from.write_tls(&mut bytes).unwrap();
        let mut unread = bytes.as_slice();
        while !unread.is_empty() {
            to.read_tls(&mut unread).unwrap();
            to.process_new_packets()?;
        }
        std::mem::swap(&mut from, &mut to);
    }
    assert!(!from.is_handshaking() && !to.is_handshaking());
    Ok(())
}

#[test]
fn every_form_of_key_is_read_however_it_was_pasted() {
    let pastes: [fn(&str) -> String; 5] = [
        str::to_owned,
        |pem| format!("\u{feff}{}", pem.trim().replace('\n', "\r\n")),
        |pem| format!("Bag Attributes\n    localKeyID: 01\nsubject=CN = é\n{pem}"),
        |pem| pem.replace('\n', " \n    "),
        |pem| pem.replace('\n', "\\n"),
    ];
    for generate in [EC, "genrsa -traditional 2048", "genpkey -algorithm ed25519"] {
        let (certificate, key) = made_by(generate);
        for (key, paste) in [openssl("pkey", &key), key].iter().flat_map(|key| pastes.map(|paste| (key, paste))) {
            let identity = Identity::from_pem(Some(&paste(&certificate)), Some(&paste(key)), None).unwrap();
            assert_eq!((identity.expires_at().unwrap() - Utc::now()).num_days(), 1);
        }
    }
}

#[test]
fn what_is_wrong_with_a_key_is_named() {
    let ((certificate, key), (_, other)) = (made_by(EC), made_by(EC));
    for (key, problem) in [
        (openssl("pkey -aes128 -passout pass:open", &key), "is encrypted"),
        (openssl("ec -aes128 -passout pass:open", &key), "is encrypted"),
        (key[..key.len() - 50].to_owned(), "is damaged"),
        (certificate.clone(), "holds no private key"),
        (other, "is not the key of"),
    ] {
        let error = Identity::from_pem(Some(&certificate), Some(&key), None).err().unwrap().to_string();
        assert!(error.starts_with(&format!("client_key_pem {problem}")), "{error}");
    }
    assert_eq!(Identity::from_pem(None, None, Some(&key)).err().unwrap().field, "ca_pem");
}

#[test]
fn a_server_that_demands_a_client_certificate_gets_the_one_of_the_key() {
    let ((theirs, their_key), key) = (made_by(EC), openssl(EC, ""));
    let ours = openssl(&format!("{SELF_SIGN} -addext basicConstraints=CA:FALSE -config /dev/null"), &key);
    let with = Identity::from_pem(Some(&format!("{theirs}{ours}")), Some(&key), Some(&theirs)).unwrap();
    let without = Identity::from_pem(None, None, Some(&theirs)).unwrap();
    let connect = |identity: &Identity| {
        handshake(identity.client_config(&no_roots()), server(&theirs, &their_key, &TLS13, Some(&ours)), "hooks.test")
    };
    assert_eq!((connect(&with), connect(&without)), (Ok(()), Err(Error::NoCertificatesPresented)));
    assert_ne!(with.fingerprint(), without.fingerprint());
}

#[test]
fn a_certificate_trusted_for_itself_needs_its_name_and_its_dates() {
    #[derive(Debug)]
    struct DaysAhead(i64);
    impl TimeProvider for DaysAhead {
        fn current_time(&self) -> Option<UnixTime> {
            Some(UnixTime::since_unix_epoch(Duration::from_secs((Utc::now().timestamp() + self.0 * 86_400) as u64)))
        }
    }
    let (certificate, key) = made_by(EC);
    let connect = |name, days| {
        let mut client = verifying(Trust::only(vec![der(&certificate)]).unwrap(), Check::IssuerAndName);
        client.time_provider = Arc::new(DaysAhead(days));
        handshake(client, server(&certificate, &key, &TLS13, None), name).map_err(|error| format!("{error:?}"))
    };
    assert_eq!(connect("hooks.test", 0), Ok(()));
    assert!(connect("other.test", 0).unwrap_err().contains("NotValidForName"));
    assert!(connect("hooks.test", 3).unwrap_err().contains("Expired"));
    assert!(connect("hooks.test", -1).unwrap_err().contains("NotValidYet"));
}

#[test]
fn even_unchecked_a_server_must_hold_the_key_of_its_certificate() {
    let ((version_3, key), other_key) = (made_by(EC), openssl(EC, ""));
    let version_1 = openssl("x509 -new -subj /CN=db -key /dev/stdin", &key);
    for (certificate, version) in [&version_1, &version_3].into_iter().flat_map(|one| [(one, &TLS12), (one, &TLS13)]) {
        let connect =
            |key| handshake(verifying(no_roots(), Check::Nothing), server(certificate, key, version, None), "db");
        assert_eq!((connect(&key), connect(&other_key)), (Ok(()), Err(CertificateError::BadSignature.into())));
    }
}

#[test]
fn no_damage_to_a_certificate_makes_its_reader_panic() {
    let whole = der(&made_by(EC).0).to_vec();
    for place in 0..whole.len() {
        assert!(Certificate::parse(&whole[..place]).is_none());
        for byte in [0, 0x7f, 0x83, 0xff] {
            Certificate::parse(&[&whole[..place], &[byte], &whole[place + 1..]].concat());
        }
    }
}
