//! ES256 tokens that vouch for a body by its hash.

use anyhow::Context;
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair as _};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chrono::TimeDelta;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse, ThumbprintHash};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde::{Deserialize, Serialize};

pub const TOKEN_LIFETIME: TimeDelta = TimeDelta::hours(6);

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Claims<'a> {
    pub iss: &'a str,
    pub aud: &'a str,
    pub iat: i64,
    pub exp: i64,
    pub jti: &'a str,
    pub sub: &'a str,
    pub event_name: &'a str,
    pub body_hash: &'a str,
    pub body_hash_alg: &'a str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub synthetic: bool,
}

/// A P-256 pair, with its public half in the two forms that receivers read.
#[derive(Clone, Serialize, Deserialize)]
pub struct KeyPair {
    pkcs8: Vec<u8>,
    pub public_pem: String,
    pub jwk: Jwk,
}

impl KeyPair {
    pub fn generate() -> anyhow::Result<Self> {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING)?;
        let pkcs8 = pair.to_pkcs8v1()?.as_ref().to_vec();
        let public = pem::Pem::new("PUBLIC KEY", pair.public_key().as_der()?.as_ref());
        let mut jwk = Jwk::from_encoding_key(&EncodingKey::from_ec_der(&pkcs8), Algorithm::ES256)?;
        jwk.common.key_id = Some(jwk.thumbprint(ThumbprintHash::SHA256)?);
        jwk.common.public_key_use = Some(PublicKeyUse::Signature);
        let unix_lines = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
        Ok(Self { pkcs8, public_pem: pem::encode_config(&public, unix_lines), jwk })
    }

    pub fn signer(&self) -> anyhow::Result<TokenSigner> {
        let header = Header { kid: self.jwk.common.key_id.clone(), ..Header::new(Algorithm::ES256) };
        Ok(TokenSigner {
            header: URL_SAFE_NO_PAD.encode(serde_json::to_vec(&header)?),
            pair: EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &self.pkcs8)?,
        })
    }
}

/// Keeps the parsed key, which `jsonwebtoken::encode` would parse again for every token.
pub struct TokenSigner {
    header: String,
    pair: EcdsaKeyPair,
}

impl TokenSigner {
    pub fn sign(&self, claims: &Claims) -> anyhow::Result<String> {
        let mut token = String::with_capacity(1024);
        token.push_str(&self.header);
        token.push('.');
        URL_SAFE_NO_PAD.encode_string(serde_json::to_vec(claims)?, &mut token);
        let signature = self.pair.sign(&SystemRandom::new(), token.as_bytes()).context("cannot sign a token")?;
        token.push('.');
        URL_SAFE_NO_PAD.encode_string(signature, &mut token);
        Ok(token)
    }
}
