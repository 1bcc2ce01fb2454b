//! One endpoint's stages, prepared once from its settings and then used for every attempt.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

use hookhaul_shared::model::endpoint::{OAuth2, Tls};
use hookhaul_shared::model::{AppId, BodyFormat, EndpointId};
use hookhaul_shared::settings::Settings;
use hookhaul_shared::signing::{AppSecrets, CustomSignature, Rotation, Scheme, Secret};

use super::authenticate::Authenticate;
use super::oauth2::Grant;
use super::render::Render;
use super::sign::Sign;
use crate::sinks::{Destination, http};

/// What sending needs to know of an endpoint, as it is stored.
pub struct Recipient<'a> {
    pub endpoint: EndpointId,
    pub app: AppId,
    pub url: &'a str,
    pub headers: BTreeMap<String, String>,
    pub body_format: BodyFormat,
    pub schemes: &'a [Scheme],
    pub app_secrets: &'a AppSecrets,
    pub own_secrets: Option<&'a Rotation<Secret>>,
    pub custom_signature: Option<&'a CustomSignature>,
    pub oauth2: Option<&'a OAuth2>,
    pub tls: Option<&'a Tls>,
    pub http2: bool,
}

pub struct Stages {
    pub(super) endpoint: EndpointId,
    pub(super) url: String,
    pub(super) render: Render,
    pub(super) authenticate: Authenticate,
    pub(super) sign: Sign,
    pub(super) destination: Destination,
}

/// Parsing a key is slow, so the endpoints of an app that are loaded together share its keys.
#[derive(Default)]
pub struct ParsedKeys(HashMap<AppId, Sign>);

impl Stages {
    pub fn new(recipient: Recipient, settings: &Settings, keys: &mut ParsedKeys) -> anyhow::Result<Self> {
        let of_app = match keys.0.entry(recipient.app) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(Sign::for_app(recipient.app_secrets, recipient.schemes)?),
        };
        let identity = recipient.tls.map(Tls::identity).transpose()?;
        let options = http::Options { app: recipient.app, identity, http2: recipient.http2 };
        let grant = recipient.oauth2.map(|oauth2| Grant::new(oauth2, recipient.url, &options, settings)).transpose()?;
        Ok(Self {
            url: recipient.url.to_owned(),
            endpoint: recipient.endpoint,
            render: Render::new(recipient.body_format, settings.user_agent.clone()),
            authenticate: Authenticate::new(recipient.headers, grant)?,
            sign: of_app.for_endpoint(recipient.own_secrets, recipient.custom_signature)?,
            destination: Destination::Http(http::Destination::new(recipient.url, options, settings)?),
        })
    }
}
