//! AWS's Signature Version 4, for a `POST` to the root of a host.

use aws_lc_rs::hmac;
use hookhaul_shared::model::Time;
use sha2::{Digest, Sha256};

pub struct Credentials {
    pub access_key_id: String,
    pub secret_access_key: String,
    pub region: String,
    pub service: &'static str,
}

/// The value of `X-Amz-Date`.
pub fn date(now: Time) -> String {
    now.format("%Y%m%dT%H%M%SZ").to_string()
}

impl Credentials {
    /// `headers` are in lower case and sorted by name, and hold `host` and `x-amz-date`.
    pub fn authorization(&self, headers: &[(&str, &str)], body: &[u8], now: Time) -> String {
        let names = headers.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
        let lines: String = headers.iter().map(|(name, value)| format!("{name}:{value}\n")).collect();
        let request = format!("POST\n/\n\n{lines}\n{names}\n{}", hex::encode(Sha256::digest(body)));
        let scope = format!("{}/{}/{}/aws4_request", now.format("%Y%m%d"), self.region, self.service);
        let signed = format!("AWS4-HMAC-SHA256\n{}\n{scope}\n{}", date(now), hex::encode(Sha256::digest(request)));
        let secret = format!("AWS4{}", self.secret_access_key).into_bytes();
        let signature = scope.split('/').chain([signed.as_str()]).fold(secret, |key, part| {
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), part.as_bytes()).as_ref().to_vec()
        });
        let (id, signature) = (&self.access_key_id, hex::encode(signature));
        format!("AWS4-HMAC-SHA256 Credential={id}/{scope}, SignedHeaders={names}, Signature={signature}")
    }
}
