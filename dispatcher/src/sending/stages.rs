//! One endpoint's stages, prepared once from its settings and then used for every attempt.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use hookhaul_shared::model::endpoint::Tls;
use hookhaul_shared::model::{AppId, AppSpec, EndpointId, EndpointSecrets, EndpointSpec};
use hookhaul_shared::scripts::Transformer;
use hookhaul_shared::settings::Settings;
use hookhaul_shared::signing::AppSecrets;

use super::authenticate::Authenticate;
use super::oauth2::Grant;
use super::render::Render;
use super::sign::Sign;
use crate::sinks::{self, Options, Sink};

/// An endpoint and its app, as they are stored.
pub struct Recipient<'a> {
    pub endpoint: EndpointId,
    pub spec: &'a EndpointSpec,
    pub secrets: EndpointSecrets,
    pub app: AppId,
    pub app_slug: String,
    pub app_spec: &'a AppSpec,
    pub app_secrets: &'a AppSecrets,
}

pub struct Stages {
    pub(super) endpoint: EndpointId,
    pub(super) url: String,
    pub(super) is_batched: bool,
    pub(super) transform: Option<Box<Transform>>,
    pub(super) render: Render,
    pub(super) authenticate: Authenticate,
    pub(super) sign: Sign,
    pub(super) sink: Box<dyn Sink>,
}

pub(super) struct Transform {
    pub script: Transformer,
    /// For another URL at the endpoint's own server.
    pub options: Options,
}

/// Parsing a key is slow, so the endpoints of an app that are loaded together share its keys.
#[derive(Default)]
pub struct ParsedKeys(HashMap<AppId, Sign>);

impl Stages {
    pub fn new(recipient: Recipient, settings: &Settings, keys: &mut ParsedKeys) -> anyhow::Result<Self> {
        let Recipient { endpoint, spec, secrets, app, app_slug, app_spec, app_secrets } = recipient;
        let of_app = match keys.0.entry(app) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(Sign::for_app(app_secrets, &app_spec.signature_schemes)?),
        };
        let (to, identity) = (&spec.destination, secrets.tls.as_ref().map(Tls::identity).transpose()?);
        let options = Options { app, identity, http2: to.http2 };
        let grant =
            secrets.oauth2.as_ref().map(|oauth2| Grant::new(oauth2, &to.url, &options, settings)).transpose()?;
        let script = secrets.transformation.as_ref().filter(|it| it.enabled && app_spec.allow_transformations);
        let script = script.map(|transformation| Transformer::new(app, endpoint, spec, transformation));
        Ok(Self {
            endpoint,
            url: to.url.clone(),
            is_batched: spec.limits.batch.is_some(),
            transform: script.map(|script| Box::new(Transform { script, options: options.clone() })),
            render: Render { format: spec.shape.body_format, user_agent: settings.user_agent.clone(), app_slug },
            sign: of_app.for_endpoint(secrets.secrets.as_ref(), secrets.custom_signature.as_ref())?,
            sink: sinks::open(to, &secrets, options, settings)?,
            authenticate: Authenticate::new(secrets.headers, grant)?,
        })
    }

    /// Roughly the memory that its sink keeps between messages.
    pub fn bytes(&self) -> usize {
        self.sink.bytes()
    }
}
