//! An endpoint's own client certificate, and the roots that it trusts.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::{Error, Result};
use crate::input::check_text;
use crate::model::Time;
use crate::tls::Identity;

const MOST_BYTES: usize = 64 << 10;

/// A client certificate with its key, roots of your own, or both. Each is PEM of 64 KiB at most.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    /// With any intermediate certificates.
    pub client_cert_pem: Option<String>,
    /// PKCS#8, PKCS#1 or SEC1, with no passphrase. It reads back masked.
    pub client_key_pem: Option<String>,
    /// Trusted in place of the usual roots. It may be the server's own self-signed certificate.
    pub ca_pem: Option<String>,
    /// Read from the certificate, whatever is given here.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub client_cert_expires_at: Option<Time>,
}

impl Tls {
    /// None if it holds nothing.
    pub(super) fn settled(mut self) -> Result<Option<Self>> {
        let texts = [
            ("client_cert_pem", &mut self.client_cert_pem),
            ("client_key_pem", &mut self.client_key_pem),
            ("ca_pem", &mut self.ca_pem),
        ];
        for (field, text) in texts {
            text.take_if(|text| text.trim().is_empty());
            text.iter().try_for_each(|text| check_text(field, text, MOST_BYTES))?;
        }
        // One file often holds both, and the certificates are shown to whoever may read.
        for (field, text) in [("client_cert_pem", &self.client_cert_pem), ("ca_pem", &self.ca_pem)] {
            if text.as_ref().is_some_and(|text| text.contains("PRIVATE KEY-----")) {
                return Err(Error::invalid(field, "holds a private key, which belongs in client_key_pem alone"));
            }
        }
        self.client_cert_expires_at = self.identity()?.expires_at();
        Ok(Some(self).filter(|tls| *tls != Self::default()))
    }

    pub fn identity(&self) -> Result<Identity> {
        Identity::from_pem(self.client_cert_pem.as_deref(), self.client_key_pem.as_deref(), self.ca_pem.as_deref())
            .map_err(|error| Error::invalid(error.field, error.problem))
    }
}
