//! What can be set on an app, and the rules for it.

use hookhaul_shared::model::{AppId, BodyFormat, RetryOn};
use hookhaul_shared::signing::{AppSecrets, Rotation, Scheme, Secret};
use hookhaul_shared::store::{Json, Row};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::error::{Error, Result};
use crate::input::{check_range, check_slug, check_text, optional_text, present, required};
use crate::service::Service;

const MOST_EMAILS: usize = 20;

/// For creating an app, which needs `name`, and for changing one. `null` clears a field or gives it its default.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(example = json!({"app_slug": "acme", "name": "Acme"}))]
pub struct AppInput {
    /// Made up if it is left out, and fixed from then on.
    #[schema(pattern = "^[A-Za-z0-9_-]{1,64}$")]
    pub app_slug: Option<String>,
    #[serde(deserialize_with = "present")]
    pub name: Option<Option<String>>,
    #[serde(deserialize_with = "present")]
    pub description: Option<Option<String>>,
    #[serde(deserialize_with = "present")]
    pub is_active: Option<Option<bool>>,
    #[serde(deserialize_with = "present")]
    pub failure_notification_emails: Option<Option<Vec<String>>>,
    #[serde(deserialize_with = "present")]
    pub event_catalog_slug: Option<Option<String>>,
    /// Refuse an event that is not in the catalog, or that breaks its schema.
    #[serde(deserialize_with = "present")]
    pub validate_payloads: Option<Option<bool>>,
    #[serde(deserialize_with = "present")]
    pub signature_schemes: Option<Option<Vec<Scheme>>>,
    #[serde(deserialize_with = "present")]
    pub endpoint_defaults: Option<Option<EndpointDefaults>>,
    /// For moving in from another sender. It replaces the secret at once, with no overlap.
    pub signing_secret: Option<String>,
}

/// What new endpoints start with.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EndpointDefaults {
    pub body_format: BodyFormat,
    pub retry_on: RetryOn,
    #[schema(minimum = 1, maximum = 32)]
    pub max_retries: i32,
}

impl Default for EndpointDefaults {
    fn default() -> Self {
        Self { body_format: BodyFormat::default(), retry_on: RetryOn::default(), max_retries: 5 }
    }
}

pub struct Config {
    pub name: String,
    pub description: Option<String>,
    pub is_active: bool,
    pub emails: Vec<String>,
    pub catalog_slug: Option<String>,
    pub validate_payloads: bool,
    pub schemes: Vec<Scheme>,
    pub endpoint_defaults: EndpointDefaults,
    pub secrets: AppSecrets,
}

impl Config {
    pub fn new(secrets: AppSecrets) -> Self {
        Self {
            name: String::new(),
            description: None,
            is_active: true,
            emails: Vec::new(),
            catalog_slug: None,
            validate_payloads: false,
            schemes: Scheme::ALL.to_vec(),
            endpoint_defaults: EndpointDefaults::default(),
            secrets,
        }
    }

    pub fn from_row(service: &Service, row: &Row) -> Result<Self> {
        Ok(Self {
            name: row.get("name"),
            description: row.get("description"),
            is_active: row.get("is_active"),
            emails: row.get("notification_emails"),
            catalog_slug: row.get("catalog_slug"),
            validate_payloads: row.get("validate_payloads"),
            schemes: row.get("signature_schemes"),
            endpoint_defaults: row.get::<_, Json<_>>("endpoint_defaults").0,
            secrets: service.settings.sealer.open(row.get::<_, AppId>("id"), row.get("secrets"))?,
        })
    }

    pub fn apply(&mut self, input: AppInput) -> Result<()> {
        if let Some(name) = input.name {
            self.name = required("name", name)?;
            check_text("name", &self.name, 256)?;
        }
        if let Some(description) = input.description {
            self.description = optional_text("description", description)?;
        }
        if let Some(is_active) = input.is_active {
            self.is_active = required("is_active", is_active)?;
        }
        if let Some(emails) = input.failure_notification_emails {
            self.emails = checked_emails(emails.unwrap_or_default())?;
        }
        if let Some(slug) = input.event_catalog_slug {
            slug.iter().try_for_each(|slug| check_slug("event_catalog_slug", slug))?;
            self.catalog_slug = slug;
        }
        if let Some(validate) = input.validate_payloads {
            self.validate_payloads = validate.unwrap_or_default();
        }
        if let Some(schemes) = input.signature_schemes {
            self.schemes = Scheme::ALL
                .iter()
                .copied()
                .filter(|scheme| schemes.as_ref().is_none_or(|named| named.contains(scheme)))
                .collect();
            if self.schemes.is_empty() {
                return Err(Error::invalid("signature_schemes", "must name `standard`, `jwt` or both"));
            }
        }
        if let Some(defaults) = input.endpoint_defaults {
            self.endpoint_defaults = defaults.unwrap_or_default();
            check_range("endpoint_defaults.max_retries", self.endpoint_defaults.max_retries, 1..=32)?;
        }
        if let Some(secret) = input.signing_secret {
            self.secrets.secrets = given_secret(&secret, Some(&self.secrets.secrets))?;
        }
        Ok(())
    }
}

/// An edit that sends back the secret that it read must not end that secret's overlaps.
pub fn given_secret(text: &str, stored: Option<&Rotation<Secret>>) -> Result<Rotation<Secret>> {
    let secret: Secret = text.parse().map_err(|error| Error::invalid("signing_secret", error))?;
    Ok(stored.filter(|stored| *stored.newest() == secret).cloned().unwrap_or_else(|| Rotation::new(secret)))
}

fn checked_emails(emails: Vec<String>) -> Result<Vec<String>> {
    const FIELD: &str = "failure_notification_emails";
    if emails.len() > MOST_EMAILS {
        return Err(Error::invalid(FIELD, format!("must hold {MOST_EMAILS} addresses at most")));
    }
    let checked = emails.iter().enumerate().map(|(index, email)| {
        check_text(&format!("{FIELD}[{index}]"), email, 254)?;
        let address = email.trim().parse::<lettre::Address>();
        address
            .map(|address| address.to_string())
            .map_err(|_| Error::invalid(format!("{FIELD}[{index}]"), "is not an email address"))
    });
    checked.collect()
}
