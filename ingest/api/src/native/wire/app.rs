use std::collections::BTreeMap;

use hookhaul_control::Service;
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::{present, required};
use hookhaul_shared::model::{self, AppConfig, AppSpec, BodyFormat, Quota, RetryOn, Time, Wait, Written};
use hookhaul_shared::signing::{CustomSignature, Rotation, Scheme};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::options::options;

options! {
    of AppSpec, settable: [app_slug, is_active, event_catalog_slug, endpoint_defaults, signing_secret];

    /// For creating an app, which needs `name`, and for changing one. `null` clears a field or gives it its default.
    #[schema(example = json!({"app_slug": "acme", "name": "Acme"}))]
    AppInput {
        /// Made up if it is left out, and fixed from then on.
        #[schema(pattern = "^[A-Za-z0-9_-]{1,64}$")]
        pub app_slug: Option<String>,
        #[serde(default, deserialize_with = "present")]
        is_active: Option<Option<bool>>,
        #[serde(default, deserialize_with = "present")]
        event_catalog_slug: Option<Option<String>>,
        #[serde(default, deserialize_with = "present")]
        endpoint_defaults: Option<Option<EndpointDefaults>>,
        /// For moving in from another sender. It replaces the secret at once, with no overlap.
        signing_secret: Option<String>,
    }

    App {
        deployment_id: String,
        app_slug: String,
        is_active: bool,
        event_catalog_slug: Option<String>,
        endpoint_defaults: EndpointDefaults,
        /// Null for a caller who may not see secrets.
        signing_secret: Option<String>,
        /// The public half of the key that is signing now.
        application_public_key_pem: String,
        /// `whpk_` and Base64. Null until the scheme `ed25519` has been turned on.
        ed25519_public_key: Option<String>,
        /// What is allowed, but unlikely to be meant. Left out if there is nothing.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        #[schema(required = false)]
        warnings: Vec<&'static str>,
        #[schema(value_type = String, format = DateTime)]
        created_at: Time,
        #[schema(value_type = String, format = DateTime)]
        updated_at: Time,
    }

    name: String = name,
    description: Option<String> = description,
    /// What Svix's API calls it. Unlike the slug, it can change.
    uid: Option<String> = uid,
    /// Your own notes: 4,096 bytes at most.
    metadata: BTreeMap<String, String> = metadata,
    failure_notification_emails: Vec<String> = failure_notification_emails,
    /// Refuse an event that is not in the catalog, or that breaks its schema.
    validate_payloads: bool = validate_payloads,
    /// Let its endpoints reshape their requests with JavaScript.
    allow_transformations: bool = allow_transformations,
    signature_schemes: Vec<Scheme> = signature_schemes,
    quota: Option<Quota> = quota,
    /// How long its history is kept: from 1s to the installation's `RETENTION`, for which null stands.
    retention: Option<Wait> = retention,
    /// Up to 50 places in its payloads, such as `card.number` or `items.*.name`, that only `admin` keys see.
    redact_paths: Vec<String> = redact_paths,
}

/// What new endpoints start with. An option that is not set is left out.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EndpointDefaults {
    body_format: BodyFormat,
    retry_on: RetryOn,
    #[schema(minimum = 1, maximum = 32)]
    max_retries: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_delays: Option<Vec<Wait>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(minimum = 0, maximum = 0.5)]
    retry_jitter: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    auto_disable_after: Option<Wait>,
    /// A rate limit for each.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(minimum = 1, maximum = 1_000_000)]
    requests_per_second: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    custom_signature: Option<CustomSignature>,
}

impl Default for EndpointDefaults {
    fn default() -> Self {
        model::EndpointDefaults::default().into()
    }
}

impl From<model::EndpointDefaults> for EndpointDefaults {
    fn from(stored: model::EndpointDefaults) -> Self {
        Self {
            body_format: stored.body_format,
            retry_on: stored.retry_on,
            max_retries: stored.max_retries,
            retry_delays: Written::write(&stored.retry_delays),
            retry_jitter: Some(stored.retry_jitter).filter(|jitter| *jitter != 0.0),
            auto_disable_after: Written::write(&stored.auto_disable_after),
            requests_per_second: stored.requests_per_second,
            custom_signature: None,
        }
    }
}

impl EndpointDefaults {
    fn apply(self, config: &mut AppConfig) {
        let stored = &mut config.spec.endpoint_defaults;
        stored.body_format = self.body_format;
        stored.retry_on = self.retry_on;
        stored.max_retries = self.max_retries;
        stored.retry_delays = self.retry_delays.read();
        stored.retry_jitter = self.retry_jitter.unwrap_or_default();
        stored.auto_disable_after = self.auto_disable_after.read();
        stored.requests_per_second = self.requests_per_second;
        config.secrets.custom_signature = self.custom_signature;
    }
}

impl AppInput {
    pub fn check_complete(&self) -> Result<()> {
        required("name", self.name.as_ref()).map(drop)
    }

    /// What is left out gets its default, but the signing secret stays, since receivers depend on it.
    pub fn replace(mut self, config: &mut AppConfig) -> Result<()> {
        self.check_complete()?;
        Self::reset_options(&mut config.spec, &AppSpec::default());
        self.is_active.get_or_insert(Some(true));
        self.event_catalog_slug.get_or_insert(None);
        self.endpoint_defaults.get_or_insert(None);
        self.apply(config)
    }

    pub fn apply(mut self, config: &mut AppConfig) -> Result<()> {
        self.name.iter().try_for_each(|name| required("name", name.as_ref()).map(drop))?;
        self.set_options(&mut config.spec, &AppSpec::default());
        if let Some(is_active) = self.is_active {
            config.is_active = required("is_active", is_active)?;
        }
        if let Some(slug) = self.event_catalog_slug {
            config.catalog_slug = slug;
        }
        if let Some(given) = self.endpoint_defaults.map(Option::unwrap_or_default) {
            given.apply(config);
        }
        if let Some(text) = self.signing_secret {
            let secret = text.parse().map_err(|error| Error::invalid("signing_secret", error))?;
            config.secrets.secrets = Rotation::given(secret, Some(config.secrets.secrets.clone()));
        }
        Ok(())
    }
}

impl App {
    pub fn of(service: &Service) -> impl Fn(model::App) -> Self {
        |app| {
            let facts = Facts {
                deployment_id: service.deployment_id.clone(),
                warnings: app.warnings(),
                app_slug: app.slug,
                is_active: app.is_active,
                event_catalog_slug: app.catalog_slug,
                endpoint_defaults: EndpointDefaults {
                    custom_signature: app.custom_signature,
                    ..app.spec.endpoint_defaults.clone().into()
                },
                ed25519_public_key: app.ed25519_public_key,
                signing_secret: app.signing_secret,
                application_public_key_pem: app.public_key_pem,
                created_at: app.created_at,
                updated_at: app.updated_at,
            };
            Self::with_options(&app.spec, facts)
        }
    }
}
