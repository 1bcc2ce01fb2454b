//! An app: one customer's endpoints, keys and history.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::endpoint::{BodyFormat, EndpointSpec, Policy, RetryOn, Shape};
use super::naming::{Metadata, check_metadata};
use super::wait::{As, Wait};
use super::{AppId, Time, Unknown, is_default};
use crate::error::{Error, Result};
use crate::input::{check_description, check_slug, check_text};
use crate::signing::{AppSecrets, Schedule, Scheme};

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
    pub secret_schedule: Schedule,
    pub key_schedule: Schedule,
    pub created_at: Time,
    pub updated_at: Time,
}

impl App {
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
    #[serde(default, skip_serializing_if = "is_default")]
    pub metadata: Metadata,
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
            endpoint_defaults: EndpointDefaults::default(),
            metadata: Metadata::new(),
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
            unknown: Unknown::new(),
        }
    }
}

impl EndpointDefaults {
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
            ..EndpointSpec::default()
        }
    }
}

impl AppConfig {
    pub fn new(secrets: AppSecrets) -> Self {
        Self { spec: AppSpec::default(), is_active: true, catalog_slug: None, secrets }
    }

    /// Checks it, and gives it the form in which it is stored.
    pub fn settle(&mut self) -> Result<()> {
        let spec = &mut self.spec;
        check_text("name", &spec.name, 256)?;
        check_description("description", spec.description.as_deref())?;
        self.catalog_slug.iter().try_for_each(|slug| check_slug("event_catalog_slug", slug))?;
        spec.failure_notification_emails = settled_emails(&spec.failure_notification_emails)?;
        spec.signature_schemes.sort();
        spec.signature_schemes.dedup();
        if spec.signature_schemes.is_empty() {
            return Err(Error::invalid("signature_schemes", "must name `standard`, `jwt` or both"));
        }
        check_metadata(&spec.metadata)?;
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
