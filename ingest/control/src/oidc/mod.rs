//! Operators' sign-in by OpenID Connect: the code flow with PKCE. What is begun is kept, sealed, by the browser, so
//! any replica can end it and a stranger can fill no table.

mod client;
mod id_token;
mod provider;

use std::fmt::Display;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chrono::{TimeDelta, Utc};
use hookhaul_shared::error::{Code, Error, Result};
use hookhaul_shared::model::Time;
use hookhaul_shared::sealing::random_bytes;
use hookhaul_shared::settings::Oidc;
use hookhaul_shared::store::audit::{Actor, ActorType, Entry};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use self::id_token::Expected;
use self::provider::Discovery;
pub(crate) use self::provider::Provider;
use crate::access::{Caller, Permit, Role, Scope};
use crate::service::Service;
use crate::{reveals, sessions};

const CALLBACK_PATH: &str = "/portal/oidc-callback";
const SEALED_FOR: &str = "a sign-in";
const ENDED_WITHIN: TimeDelta = TimeDelta::minutes(10);

#[derive(Serialize, Deserialize)]
struct Pending {
    state: String,
    nonce: String,
    verifier: String,
    began: Time,
    next: String,
}

pub struct Begun {
    /// Where to send the browser.
    pub url: String,
    /// For the browser to bring back.
    pub pending: String,
}

pub struct Ended {
    /// Of the new session.
    pub token: String,
    /// As it was given to [`begin`].
    pub next: String,
}

/// What the provider sends the browser back with.
#[derive(Deserialize)]
pub struct Callback {
    code: Option<String>,
    state: Option<String>,
    iss: Option<String>,
    error: Option<String>,
    error_description: Option<String>,
}

fn refused(cause: impl Display) -> Error {
    Error::new(Code::Forbidden, format!("the sign-in was refused: {cause}"))
}

fn configured(service: &Service) -> Result<(&Oidc, &Provider, String)> {
    let (oidc, provider) =
        service.settings.oidc.as_ref().zip(service.provider.as_ref()).ok_or_else(|| Error::not_found("page"))?;
    Ok((oidc, provider, format!("{}{CALLBACK_PATH}", service.operators_url)))
}

pub async fn begin(service: &Service, next: &str) -> Result<Begun> {
    let (oidc, provider, redirect_uri) = configured(service)?;
    let discovery = provider.discover(oidc).await?;
    let [state, nonce, verifier] = [(); 3].map(|()| URL_SAFE_NO_PAD.encode(random_bytes::<32>()));
    let query = [
        ("response_type", "code"),
        ("client_id", &oidc.client_id),
        ("redirect_uri", &redirect_uri),
        ("scope", &scopes(oidc, &discovery)),
        ("state", &state),
        ("nonce", &nonce),
        ("code_challenge", &URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier))),
        ("code_challenge_method", "S256"),
    ];
    let url = Url::parse_with_params(&discovery.authorization_endpoint, query).map_err(|error| {
        Error::unavailable(format!("the identity provider's authorization endpoint is no URL: {error}"))
    })?;
    let pending = service
        .settings
        .sealer
        .seal(SEALED_FOR, &Pending { state, nonce, verifier, began: Utc::now(), next: next.to_owned() });
    Ok(Begun { url: url.into(), pending: URL_SAFE_NO_PAD.encode(pending) })
}

/// Some providers give groups only for a scope of that name, and others refuse a scope that they lack.
fn scopes(oidc: &Oidc, discovery: &Discovery) -> String {
    let is_offered = |scope: &&str| match &discovery.scopes_supported {
        Some(offered) => offered.iter().any(|one| one == scope),
        None => ["profile", "email"].contains(scope),
    };
    let mut scopes: Vec<&str> = match &oidc.scopes {
        Some(given) => given.split_whitespace().filter(|scope| *scope != "openid").collect(),
        None => ["profile", "email", "groups", &oidc.groups_claim].into_iter().filter(is_offered).collect(),
    };
    scopes.dedup();
    scopes.insert(0, "openid");
    scopes.join(" ")
}

pub async fn end(service: &Arc<Service>, pending: Option<&str>, callback: Callback) -> Result<Ended> {
    let (oidc, provider, redirect_uri) = configured(service)?;
    let sealed = pending.and_then(|text| URL_SAFE_NO_PAD.decode(text).ok());
    let pending = sealed.and_then(|sealed| service.settings.sealer.open::<Pending>(SEALED_FOR, &sealed).ok());
    let Some(pending) = pending.filter(|pending| callback.state.as_ref() == Some(&pending.state)) else {
        return Err(refused("its state is not that of the last sign-in begun in this browser; begin again"));
    };
    if Utc::now() > pending.began + ENDED_WITHIN {
        return Err(refused("its state has expired, since it was begun over 10 minutes ago; begin again"));
    }
    if let Some(error) = &callback.error {
        return Err(refused(format!(
            "the identity provider said {}",
            client::explained(error, callback.error_description.as_deref())
        )));
    }
    let discovery = provider.discover(oidc).await?;
    if callback.iss.is_some_and(|issuer| issuer != discovery.issuer) {
        return Err(refused(format!("the answer has the wrong issuer: it is not {}", discovery.issuer)));
    }
    let code = callback.code.ok_or_else(|| refused("the identity provider sent no code"))?;
    let grant = [
        ("grant_type", "authorization_code"),
        ("code", &code),
        ("redirect_uri", &redirect_uri),
        ("code_verifier", &pending.verifier),
    ];
    let tokens = provider.redeem(oidc, &discovery, &grant).await?;
    let expected = Expected { issuer: &discovery.issuer, client_id: &oidc.client_id, nonce: &pending.nonce };
    let mut claims = vec![id_token::verify(&tokens.id_token, &provider.keys(&discovery).await?, &expected)?];
    if groups(oidc, &claims).is_none() || name(&claims).is_none() {
        claims.extend(provider.user_info(&discovery, &tokens).await?);
    }
    if claims.iter().any(|more| more["sub"] != claims[0]["sub"]) {
        return Err(refused("the userinfo endpoint speaks of another user than the ID token"));
    }
    Ok(Ended { token: admit(service, oidc, &claims).await?, next: pending.next })
}

/// `claims` are those of the ID token, and then of the userinfo endpoint.
async fn admit(service: &Arc<Service>, oidc: &Oidc, claims: &[Value]) -> Result<String> {
    let actor = Actor { kind: ActorType::User, id: text(claims, "sub"), name: name(claims) };
    let groups = groups(oidc, claims);
    let by_rank =
        [(Scope::Admin, &oidc.admin_groups), (Scope::Support, &oidc.support_groups), (Scope::Read, &oidc.read_groups)];
    let earned = by_rank
        .into_iter()
        .find(|(_, admitted)| admitted.iter().any(|group| groups.iter().flatten().any(|own| own == group)));
    let caller = Caller { actor, ..Caller::SYSTEM };
    if let Some((scope, _)) = earned {
        return sessions::sign_in(&Permit::new(service.clone(), Caller { role: Role::Key(scope), ..caller })?).await;
    }
    let cause = match groups {
        Some(_) => "you are in no group that may sign in".to_owned(),
        None => format!(
            "the identity provider sent no claim `{}`, so you are in no group that may sign in",
            oidc.groups_claim
        ),
    };
    let entry = Entry::new("operator.sign_in_refused").with(&json!({ "cause": cause }));
    reveals::note(service, &caller, [(entry, String::new())]).await?;
    Err(refused(cause))
}

fn text(claims: &[Value], name: &str) -> Option<String> {
    let found = claims.iter().find_map(|claims| claims[name].as_str())?;
    Some(found.chars().filter(|character| !character.is_control()).take(256).collect())
}

fn name(claims: &[Value]) -> Option<String> {
    ["email", "preferred_username", "name"].into_iter().find_map(|name| text(claims, name))
}

/// A claim's name can have dots of its own, as a URL has, or be a path such as `realm_access.roles`.
fn groups<'a>(oidc: &Oidc, claims: &'a [Value]) -> Option<Vec<&'a str>> {
    let at_path = |claims: &'a Value| oidc.groups_claim.split('.').try_fold(claims, |value, step| value.get(step));
    match claims.iter().find_map(|claims| claims.get(&oidc.groups_claim).or_else(|| at_path(claims)))? {
        Value::Array(groups) => Some(groups.iter().filter_map(Value::as_str).collect()),
        one => one.as_str().map(|group| vec![group]),
    }
}
