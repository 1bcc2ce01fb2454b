//! What a careful receiver checks.

use chrono::Utc;
use hookhaul_shared::signing::{Scheme, Secret};
use hyper::HeaderMap;
use hyper::header::HeaderName;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::JwkSet;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::client::{App, Client};

/// As in the Standard Webhooks libraries.
const TOLERANCE_SECONDS: u64 = 300;
const MOST_ENDPOINTS: usize = 10_000;

#[derive(Clone, Default)]
pub struct Keys {
    pub secrets: Vec<Secret>,
    pub public: Vec<DecodingKey>,
}

impl Keys {
    /// Those of an app and of its endpoints. A key that may only read gets no secrets.
    pub async fn fetch(client: &Client, app: &App) -> anyhow::Result<Self> {
        let own: Value = client.get(&app.path("")).await?;
        let all = [("include_inactive", Some("true".to_owned()))];
        let endpoints = client.list::<Value>(&app.path("/endpoints"), &all, MOST_ENDPOINTS).await?.data;
        let secrets = endpoints.iter().chain([&own]).filter_map(|holder| holder["signing_secret"].as_str());
        let published: JwkSet = client.get(&app.path("/jwks.json")).await?;
        Ok(Self {
            secrets: secrets.map(str::parse).collect::<Result<_, _>>()?,
            public: published.keys.iter().map(DecodingKey::from_jwk).collect::<Result<_, _>>()?,
        })
    }
}

/// Where the token is, and what it must claim.
pub struct TokenRules {
    header: HeaderName,
    validation: Validation,
}

impl TokenRules {
    pub fn new(header: HeaderName, issuer: &str, audience: &str) -> Self {
        let mut validation = Validation::new(Algorithm::ES256);
        validation.set_issuer(&[issuer]);
        validation.set_audience(&[audience]);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        Self { header, validation }
    }
}

/// The schemes that vouch for the request, which are none only if there are no keys. Every signature
/// that there is a key for must hold.
pub fn verify(keys: &Keys, rules: &TokenRules, headers: &HeaderMap, body: &[u8]) -> Result<Vec<Scheme>, String> {
    let mut verified = Vec::new();
    if !keys.secrets.is_empty() && headers.contains_key("webhook-signature") {
        verify_standard(&keys.secrets, headers, body)?;
        verified.push(Scheme::Standard);
    }
    if let Some(token) = headers.get(&rules.header).filter(|_| !keys.public.is_empty()) {
        verify_token(&keys.public, &rules.validation, token.as_bytes(), body)?;
        verified.push(Scheme::Jwt);
    }
    if verified.is_empty() && !(keys.secrets.is_empty() && keys.public.is_empty()) {
        return Err("it has no signature that these keys could check".to_owned());
    }
    Ok(verified)
}

fn verify_standard(secrets: &[Secret], headers: &HeaderMap, body: &[u8]) -> Result<(), String> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).ok_or(format!("{name} is missing"));
    let (id, timestamp, signature) =
        (header("webhook-id")?, header("webhook-timestamp")?, header("webhook-signature")?);
    if !secrets.iter().any(|secret| secret.signer().verifies(id, timestamp, body, signature)) {
        return Err("webhook-signature is not that of this body and secret".to_owned());
    }
    let is_recent = timestamp.parse().is_ok_and(|signed| Utc::now().timestamp().abs_diff(signed) <= TOLERANCE_SECONDS);
    is_recent.then_some(()).ok_or_else(|| format!("webhook-timestamp is over {TOLERANCE_SECONDS} s from this clock"))
}

fn verify_token(keys: &[DecodingKey], validation: &Validation, token: &[u8], body: &[u8]) -> Result<(), String> {
    for key in keys {
        match jsonwebtoken::decode::<Value>(token, key, validation) {
            Ok(token) if token.claims["bodyHash"] == hex::encode(Sha256::digest(body)) => return Ok(()),
            Ok(_) => return Err("the token's bodyHash is not that of this body".to_owned()),
            Err(error) if *error.kind() == ErrorKind::InvalidSignature => {}
            Err(error) => return Err(format!("the token is refused: {error}")),
        }
    }
    Err("the token was signed by another key".to_owned())
}
