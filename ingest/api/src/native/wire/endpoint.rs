use std::collections::BTreeMap;

use hookhaul_control::access::OpenApp;
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::{present, required};
use hookhaul_shared::model::endpoint::{Amqp, Batch, OAuth2, Sqs, Tls, Transformation};
use hookhaul_shared::model::{
    self, BodyFormat, EndpointConfig, EndpointId, EndpointType, OrderBy, RateLimit, RetryOn, Subscription, Time, Wait,
};
use hookhaul_shared::signing::{CustomSignature, Rotation};

use super::options::options;
use crate::extract::check_same_app;

options! {
    of EndpointConfig, settable: [app_slug, url, signing_secret];

    /// For creating an endpoint, which needs `subscriptions` and a destination, and for changing one. `null`
    /// clears a field or gives it its default.
    #[schema(example = json!({"url": "https://example.com/webhooks", "subscriptions": [{"event_name": "invoice.*"}]}))]
    EndpointInput {
        /// Needless, and refused if it is not the one that the path names.
        app_slug: Option<String>,
        /// For the type `http`. `user:password@` in it becomes an `Authorization` header.
        #[serde(default, deserialize_with = "present")]
        url: Option<Option<String>>,
        /// Signs in place of the app's.
        #[serde(default, deserialize_with = "present")]
        signing_secret: Option<Option<String>>,
    }

    Endpoint {
        id: EndpointId,
        deployment_id: String,
        app_slug: String,
        /// Null unless its type is `http`.
        #[schema(required)]
        url: Option<String>,
        /// For the type `poll`. Null for a caller who may not see secrets.
        poll_token: Option<String>,
        /// Null if the app's secret signs, or for a caller who may not see secrets.
        signing_secret: Option<String>,
        /// Null without a client certificate of its own.
        #[schema(value_type = Option<String>, format = DateTime)]
        client_cert_expires_at: Option<Time>,
        /// Failed attempts since the last success.
        failure_count: i32,
        #[schema(value_type = Option<String>, format = DateTime)]
        last_failure_at: Option<Time>,
        auto_disabled: bool,
        #[schema(value_type = Option<String>, format = DateTime)]
        auto_disabled_at: Option<Time>,
        #[schema(value_type = String, format = DateTime)]
        created_at: Time,
        #[schema(value_type = String, format = DateTime)]
        updated_at: Time,
    }

    r#type: EndpointType = spec.destination.kind,
    amqp: Option<Amqp> = secrets.amqp,
    sqs: Option<Sqs> = secrets.sqs,
    description: Option<String> = spec.description,
    /// Your own name for it, which works in paths in place of the id.
    uid: Option<String> = spec.uid,
    /// Your own notes: 4,096 bytes at most.
    metadata: BTreeMap<String, String> = spec.metadata,
    subscriptions: Vec<Subscription> = subscriptions,
    /// Up to 10 names. With any, it gets only the events that share one.
    channels: Vec<String> = spec.channels,
    /// Replaced as a whole. Values read back masked, and a masked value keeps the one that is stored, unless the host changes.
    headers: BTreeMap<String, String> = secrets.headers,
    custom_signature: Option<CustomSignature> = secrets.custom_signature,
    oauth2: Option<OAuth2> = secrets.oauth2,
    tls: Option<Tls> = secrets.tls,
    /// Offer HTTP/2 over TLS, and use it if the receiver agrees.
    http2: bool = spec.destination.http2,
    /// All attempts, the first included: from 1 to 32.
    max_retries: i32 = spec.policy.max_retries,
    /// From 1 to 60.
    timeout_seconds: i32 = spec.policy.timeout_seconds,
    retry_on: RetryOn = spec.policy.retry_on,
    /// Up to 32 waits, each from 1s to 7d; the last repeats. Null stands for the installation's.
    retry_delays: Option<Vec<Wait>> = spec.policy.retry_delays,
    /// The share by which each wait may vary: from 0 to 0.5.
    retry_jitter: f64 = spec.policy.retry_jitter,
    /// How long it may fail before it is disabled: from 1s to 365d. Null stands for the installation's time.
    auto_disable_after: Option<Wait> = spec.policy.auto_disable_after,
    body_format: BodyFormat = spec.shape.body_format,
    transformation: Option<Transformation> = secrets.transformation,
    batch: Option<Batch> = spec.limits.batch,
    rate_limit_config: Option<RateLimit> = spec.limits.rate,
    /// From 1 to 1,000.
    max_concurrency: Option<i32> = spec.limits.max_concurrency,
    /// One delivery at a time, in order; one that awaits its retry holds back the rest.
    ordered: bool = spec.limits.ordered,
    order_by: OrderBy = spec.limits.order_by,
    is_active: bool = is_active,
}

impl EndpointInput {
    pub fn check_complete(&self) -> Result<()> {
        if self.r#type.flatten().unwrap_or_default() == EndpointType::Http {
            required("url", self.url.as_ref())?;
        }
        required("subscriptions", self.subscriptions.as_ref()).map(drop)
    }

    /// What is left out gets its default, but a signing secret stays, since receivers depend on it.
    pub fn replace(self, slug: &str, config: &mut EndpointConfig, defaults: &EndpointConfig) -> Result<()> {
        self.check_complete()?;
        Self::reset_options(config, defaults);
        self.apply(slug, config, defaults)
    }

    pub fn apply(mut self, slug: &str, config: &mut EndpointConfig, defaults: &EndpointConfig) -> Result<()> {
        check_same_app(self.app_slug.as_deref(), slug)?;
        if let Some(url) = self.url.take() {
            config.spec.destination.url = url.unwrap_or_default();
        }
        self.is_active.iter().try_for_each(|given| required("is_active", *given).map(drop))?;
        self.set_options(config, &on_null(defaults));
        // An Ed25519 key reads back as its public half, which stands for it.
        let shown = config.secrets.secrets.as_ref().map(|own| own.newest().reveal());
        if let Some(given) = self.signing_secret.filter(|given| *given != shown) {
            let secret =
                given.map(|text| text.parse()).transpose().map_err(|error| Error::invalid("signing_secret", error))?;
            config.secrets.secrets = secret.map(|secret| Rotation::given(secret, config.secrets.secrets.take()));
        }
        Ok(())
    }
}

/// What reads back as null is cleared by a null, even if the app has a default for it.
fn on_null(defaults: &EndpointConfig) -> EndpointConfig {
    let mut cleared = defaults.clone();
    cleared.spec.policy.retry_delays = None;
    cleared.spec.policy.auto_disable_after = None;
    cleared.spec.limits.rate = None;
    cleared.secrets.custom_signature = None;
    cleared
}

impl Endpoint {
    pub fn of(app: &OpenApp) -> impl Fn(model::Endpoint) -> Self {
        |model::Endpoint { id, config, health, created_at, updated_at, .. }| {
            let facts = Facts {
                id,
                deployment_id: app.service.deployment_id.clone(),
                app_slug: app.slug.clone(),
                url: config.spec.destination.http_url().map(str::to_owned),
                poll_token: config.secrets.poll_token.clone(),
                signing_secret: config.secrets.secrets.as_ref().map(|own| own.newest().reveal()),
                client_cert_expires_at: config.secrets.client_cert_expires_at(),
                failure_count: health.failure_count,
                last_failure_at: health.last_failure_at,
                auto_disabled: health.auto_disabled_at.is_some(),
                auto_disabled_at: health.auto_disabled_at,
                created_at,
                updated_at,
            };
            Self::with_options(&config, facts)
        }
    }
}
