//! The identity provider: where its endpoints are, and what it says of whoever brought a code.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::settings::{DISCOVERY_PATH, Oidc, Settings};
use http::Request;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use moka::sync::Cache;
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::Value;
use url::form_urlencoded;

use super::client::Client;

/// Nothing is asked of it before someone signs in, so the rest of the service never waits for it.
pub struct Provider {
    client: Client,
    discovered: Cache<(), Arc<Discovery>>,
}

#[derive(Deserialize)]
pub(super) struct Discovery {
    pub issuer: String,
    pub authorization_endpoint: String,
    token_endpoint: String,
    jwks_uri: String,
    userinfo_endpoint: Option<String>,
    pub scopes_supported: Option<Vec<String>>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub(super) struct Tokens {
    pub id_token: String,
    access_token: Option<String>,
}

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Value>,
}

impl Provider {
    pub(crate) fn new(settings: &Settings) -> anyhow::Result<Self> {
        let discovered = Cache::builder().time_to_live(Duration::from_mins(1)).build();
        Ok(Self { client: Client::new(settings.extra_ca_file.as_deref())?, discovered })
    }

    pub(super) async fn discover(&self, oidc: &Oidc) -> Result<Arc<Discovery>> {
        if let Some(discovery) = self.discovered.get(&()) {
            return Ok(discovery);
        }
        let request = Request::get(format!("{}{DISCOVERY_PATH}", oidc.issuer));
        let discovery = Arc::<Discovery>::new(self.client.json("discovery document", request, String::new()).await?);
        if discovery.issuer.trim_end_matches('/') != oidc.issuer {
            let problem = format!(
                "the identity provider names its issuer {}, and HOOKHAUL_OIDC_ISSUER is {}",
                discovery.issuer, oidc.issuer
            );
            return Err(Error::unavailable(problem));
        }
        self.discovered.insert((), discovery.clone());
        Ok(discovery)
    }

    pub(super) async fn redeem(&self, oidc: &Oidc, discovery: &Discovery, grant: &[(&str, &str)]) -> Result<Tokens> {
        let mut request =
            Request::post(&discovery.token_endpoint).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let (id, mut form) = (oidc.client_id.as_str(), grant.to_vec());
        let methods = discovery.token_endpoint_auth_methods_supported.as_ref();
        match oidc.client_secret.as_ref().map(ExposeSecret::expose_secret) {
            Some(secret)
                if methods.is_none_or(|methods| methods.iter().any(|method| method == "client_secret_basic")) =>
            {
                let pair =
                    [id, secret].map(|part| form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>());
                request = request.header(AUTHORIZATION, format!("Basic {}", STANDARD.encode(pair.join(":"))));
            }
            Some(secret) => form.extend([("client_id", id), ("client_secret", secret)]),
            None => form.push(("client_id", id)),
        }
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        self.client.json("token endpoint", request, body).await
    }

    /// They are fetched for each sign-in, so a rotation needs no thought.
    pub(super) async fn keys(&self, discovery: &Discovery) -> Result<Vec<Value>> {
        Ok(self.client.json::<KeySet>("key set", Request::get(&discovery.jwks_uri), String::new()).await?.keys)
    }

    pub(super) async fn user_info(&self, discovery: &Discovery, tokens: &Tokens) -> Result<Option<Value>> {
        let Some((url, token)) = discovery.userinfo_endpoint.as_ref().zip(tokens.access_token.as_ref()) else {
            return Ok(None);
        };
        let request = Request::get(url).header(AUTHORIZATION, format!("Bearer {token}"));
        self.client.json("userinfo endpoint", request, String::new()).await.map(Some)
    }
}
