//! An app: one customer's endpoints, keys and history.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::endpoint::{
    BodyFormat, EndpointConfig, EndpointSpec, Limits, MASK, Policy, RateLimit, RetryOn, Shape, unmask,
};
use super::naming::{Metadata, check_metadata, check_uid};
use super::payload_path::check_redact_paths;
use super::quota::Quota;
use super::wait::{As, Wait};
use super::{AppId, Time, Unknown, is_default};
use crate::error::{Error, Result};
use crate::input::{check_description, check_range, check_slug, check_text};
use crate::settings::Settings;
use crate::signing::{AppSecrets, CustomSignature, Ed25519Key, Rotation, Schedule, Scheme};

const MOST_EMAILS: usize = 20;

/// An app as it reads back.
#[derive(Clone)]
pub struct App {
    pub id: AppId,
    pub slug: String,
    pub spec: AppSpec,
    pub is_active: bool,
    pub catalog_slug: Option<String>,
    /// None for a caller who may not see secrets.
    pub signing_secret: Option<String>,
    /// Of the key that is signing now.
    pub public_key_pem: String,
    /// None until that scheme has been turned on.
    pub ed25519_public_key: Option<String>,
    /// The one of the endpoints' defaults that is sealed. Its secret is masked.
    pub custom_signature: Option<CustomSignature>,
    pub secret_schedule: Schedule,
    pub key_schedule: Schedule,
    pub created_at: Time,
    pub updated_at: Time,
}

impl App {
    /// With its secret masked.
    pub fn blank_endpoint(&self) -> EndpointConfig {
        self.spec.endpoint_defaults.blank(self.custom_signature.clone())
    }

    /// What Svix's API calls it. `shown_uid` in `V2__svix.sql` says the same.
    pub fn shown_uid(&self) -> Option<&str> {
        let goes_by_slug = !self.spec.signature_schemes.contains(&Scheme::Svix) && !self.slug.starts_with("app_");
        self.spec.uid.as_deref().or(goes_by_slug.then_some(&self.slug))
    }

    /// What is allowed, but unlikely to be meant.
    pub fn warnings(&self) -> Vec<&'static str> {
        let refuses_all = self.spec.validate_payloads && self.catalog_slug.is_none();
        Vec::from_iter(
            refuses_all.then_some("the app validates payloads but has no catalog, so it refuses every event"),
        )
    }
}

/// All that can be set on an app.
#[derive(Clone)]
pub struct AppConfig {
    pub spec: AppSpec,
    pub is_active: bool,
    pub catalog_slug: Option<String>,
    pub secrets: AppSecrets,
}

/// Stored as a document, under these names.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AppSpec {
    pub name: String,
    pub description: Option<String>,
    pub failure_notification_emails: Vec<String>,
    pub validate_payloads: bool,
    pub signature_schemes: Vec<Scheme>,
    pub endpoint_defaults: EndpointDefaults,
    /// A name for Svix's API, which unlike the slug can change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uid: Option<String>,
    /// The one that it had in Svix.
    #[serde(default, skip_serializing_if = "is_default")]
    pub imported_id: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub quota: Option<Quota>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub metadata: Metadata,
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow_transformations: bool,
    #[serde(default, skip_serializing_if = "is_default", with = "As::<Option<Wait>>")]
    pub retention: Option<Duration>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub redact_paths: Vec<String>,
    #[serde(flatten)]
    unknown: Unknown,
}

/// What new endpoints start with.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct EndpointDefaults {
    pub body_format: BodyFormat,
    pub retry_on: RetryOn,
    pub max_retries: i32,
    #[serde(default, skip_serializing_if = "is_default", with = "As::<Option<Vec<Wait>>>")]
    pub retry_delays: Option<Vec<Duration>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry_jitter: f64,
    #[serde(default, skip_serializing_if = "is_default", with = "As::<Option<Wait>>")]
    pub auto_disable_after: Option<Duration>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub requests_per_second: Option<i64>,
    #[serde(flatten)]
    unknown: Unknown,
}

impl Default for AppSpec {
    fn default() -> Self {
        Self {
            name: String::new(),
            description: None,
            failure_notification_emails: Vec::new(),
            validate_payloads: false,
            signature_schemes: vec![Scheme::Standard, Scheme::Jwt],
            quota: None,
            endpoint_defaults: EndpointDefaults::default(),
            uid: None,
            imported_id: None,
            metadata: Metadata::new(),
            allow_transformations: false,
            retention: None,
            redact_paths: Vec::new(),
            unknown: Unknown::new(),
        }
    }
}

impl Default for EndpointDefaults {
    fn default() -> Self {
        let Policy { max_retries, retry_on, retry_delays, retry_jitter, auto_disable_after, .. } = Policy::default();
        Self {
            body_format: BodyFormat::default(),
            retry_on,
            max_retries,
            retry_delays,
            retry_jitter,
            auto_disable_after,
            requests_per_second: None,
            unknown: Unknown::new(),
        }
    }
}

impl EndpointDefaults {
    fn blank(&self, custom_signature: Option<CustomSignature>) -> EndpointConfig {
        let mut blank = EndpointConfig::new(self.spec());
        blank.secrets.custom_signature = custom_signature;
        blank
    }

    pub fn spec(&self) -> EndpointSpec {
        EndpointSpec {
            shape: Shape { body_format: self.body_format },
            policy: Policy {
                max_retries: self.max_retries,
                retry_on: self.retry_on,
                retry_delays: self.retry_delays.clone(),
                retry_jitter: self.retry_jitter,
                auto_disable_after: self.auto_disable_after,
                ..Policy::default()
            },
            limits: Limits { rate: self.requests_per_second.map(RateLimit::per_second), ..Limits::default() },
            inherited_rate: self.requests_per_second,
            ..EndpointSpec::default()
        }
    }
}

impl AppConfig {
    pub fn new(secrets: AppSecrets) -> Self {
        Self { spec: AppSpec::default(), is_active: true, catalog_slug: None, secrets }
    }

    pub fn blank_endpoint(&self) -> EndpointConfig {
        self.spec.endpoint_defaults.blank(self.secrets.custom_signature.clone())
    }

    /// As it reads back, and as every edit starts.
    pub fn masked(mut self) -> Self {
        self.secrets.custom_signature.iter_mut().for_each(|signature| MASK.clone_into(&mut signature.secret));
        self
    }

    /// The names of the options that are kept among the secrets.
    pub fn sealed_options(&self) -> Option<String> {
        self.secrets.custom_signature.as_ref().map(|_| "endpoint_defaults.custom_signature".to_owned())
    }

    /// Checks an edit of `before`, and gives it the form in which it is stored.
    pub fn settle(&mut self, before: Option<&Self>, settings: &Settings) -> Result<()> {
        let spec = &mut self.spec;
        check_text("name", &spec.name, 256)?;
        check_description("description", spec.description.as_deref())?;
        self.catalog_slug.iter().try_for_each(|slug| check_slug("event_catalog_slug", slug))?;
        spec.failure_notification_emails = settled_emails(&spec.failure_notification_emails)?;
        spec.quota.as_mut().map_or(Ok(()), Quota::settle)?;
        spec.signature_schemes.sort();
        spec.signature_schemes.dedup();
        if spec.signature_schemes.is_empty() {
            return Err(Error::invalid(
                "signature_schemes",
                "must name at least one of `standard`, `jwt`, `ed25519` and `svix`",
            ));
        }
        if spec.signature_schemes.contains(&Scheme::Ed25519) && self.secrets.ed25519_keys.is_none() {
            self.secrets.ed25519_keys = Some(Rotation::new(Ed25519Key::generate().map_err(Error::internal)?));
        }
        if let Some(signature) = &mut self.secrets.custom_signature {
            let stored = before.and_then(|before| before.secrets.custom_signature.clone());
            unmask("secret", &mut signature.secret, stored.map(|stored| stored.secret))
                .and_then(|()| signature.check(&settings.jwt_header))
                .map_err(|error| error.of_field("endpoint_defaults.custom_signature"))?;
        }
        check_metadata(&spec.metadata)?;
        check_redact_paths(&spec.redact_paths)?;
        // One that `RETENTION` has since fallen below does not stand in the way of other edits.
        if let Some(retention) = spec.retention.filter(|_| before.is_none_or(|it| it.spec.retention != spec.retention))
        {
            Wait(retention).check("retention", Duration::from_secs(1)..=settings.retention)?;
        }
        spec.uid.as_deref().map_or(Ok(()), check_uid)?;
        if let Some(rate) = spec.endpoint_defaults.requests_per_second {
            check_range("endpoint_defaults.requests_per_second", rate, 1..=1_000_000)?;
        }
        spec.endpoint_defaults.spec().policy.check().map_err(|error| error.of_field("endpoint_defaults"))
    }
}

fn settled_emails(given: &[String]) -> Result<Vec<String>> {
    const FIELD: &str = "failure_notification_emails";
    if given.len() > MOST_EMAILS {
        return Err(Error::invalid(FIELD, format!("must hold {MOST_EMAILS} addresses at most")));
    }
    let mut emails: Vec<String> = Vec::new();
    for (index, email) in given.iter().enumerate() {
        let field = format!("{FIELD}[{index}]");
        check_text(&field, email, 254)?;
        let address = email.trim().parse::<lettre::Address>();
        let address = address.map_err(|_| Error::invalid(field, "is not an email address"))?.to_string();
        if !emails.iter().any(|known| known.eq_ignore_ascii_case(&address)) {
            emails.push(address);
        }
    }
    Ok(emails)
}
