//! What can be set on an endpoint, and the rules for it.

use std::collections::BTreeMap;

use hookhaul_shared::model::{BodyFormat, EndpointId, Limits, RateLimit, RetryOn};
use hookhaul_shared::settings::Settings;
use hookhaul_shared::signing::EndpointSecrets;
use hookhaul_shared::store::{Json, Row};
use serde::Deserialize;
use utoipa::ToSchema;

use super::destination::{checked_headers, checked_url, set_authorization};
use crate::access::OpenApp;
use crate::error::{Error, Result};
use crate::input::{check_range, optional_text, present, required};
use crate::matching::{EventDefinition, Subscription};
use crate::ops::apps::{EndpointDefaults, given_secret};
use crate::service::Service;

const MOST_SUBSCRIPTIONS: usize = 200;
const DEFAULT_TIMEOUT_SECONDS: i32 = 30;

/// For creating an endpoint, which needs `url` and `subscriptions`, and for changing one. `null`
/// clears a field or gives it its default.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(example = json!({"url": "https://example.com/webhooks", "subscriptions": [{"event_name": "invoice.*"}]}))]
pub struct EndpointInput {
    /// Accepted and unused: the path names the app.
    #[serde(rename = "app_slug")]
    pub _app_slug: Option<String>,
    /// `user:password@` in it becomes an `Authorization` header.
    #[serde(deserialize_with = "present")]
    pub url: Option<Option<String>>,
    #[serde(deserialize_with = "present")]
    pub subscriptions: Option<Option<Vec<Subscription>>>,
    #[serde(deserialize_with = "present")]
    pub description: Option<Option<String>>,
    /// Replaces them all. A masked value keeps the one that is stored.
    #[serde(deserialize_with = "present")]
    pub headers: Option<Option<BTreeMap<String, String>>>,
    /// Signs in place of the app's.
    #[serde(deserialize_with = "present")]
    pub signing_secret: Option<Option<String>>,
    /// All attempts, the first included: from 1 to 32.
    #[serde(deserialize_with = "present")]
    pub max_retries: Option<Option<i32>>,
    /// From 1 to 60.
    #[serde(deserialize_with = "present")]
    pub timeout_seconds: Option<Option<i32>>,
    #[serde(deserialize_with = "present")]
    pub retry_on: Option<Option<RetryOn>>,
    #[serde(deserialize_with = "present")]
    pub body_format: Option<Option<BodyFormat>>,
    #[serde(deserialize_with = "present")]
    pub rate_limit_config: Option<Option<RateLimit>>,
    /// From 1 to 1,000.
    #[serde(deserialize_with = "present")]
    pub max_concurrency: Option<Option<i32>>,
    /// One delivery at a time, in order; one that awaits its retry holds back the rest.
    #[serde(deserialize_with = "present")]
    pub ordered: Option<Option<bool>>,
    #[serde(deserialize_with = "present")]
    pub is_active: Option<Option<bool>>,
}

/// What the rules depend on.
pub struct Surroundings<'a> {
    settings: &'a Settings,
    pub defaults: EndpointDefaults,
    catalog: Vec<EventDefinition>,
}

impl<'a> Surroundings<'a> {
    pub async fn of(app: &'a OpenApp) -> Result<Self> {
        const READ: &str = "
            SELECT endpoint_defaults, coalesce((SELECT events FROM catalogs WHERE slug = catalog_slug), '[]') FROM apps WHERE id = $1";
        let row = app.service.database.connection().await?.query_one(READ, &[&app.id]).await?;
        Ok(Self {
            settings: &app.service.settings,
            defaults: row.get::<_, Json<_>>(0).0,
            catalog: row.get::<_, Json<_>>(1).0,
        })
    }
}

#[derive(Default)]
pub struct Config {
    pub url: String,
    pub description: Option<String>,
    pub subscriptions: Vec<Subscription>,
    pub secrets: EndpointSecrets,
    pub max_attempts: i32,
    pub timeout_seconds: i32,
    pub retry_on: RetryOn,
    pub body_format: BodyFormat,
    pub limits: Limits,
    pub is_active: bool,
    /// Whether this edit is to forget the endpoint's failures.
    pub reactivated: bool,
}

impl Config {
    pub fn new(defaults: EndpointDefaults) -> Self {
        let EndpointDefaults { body_format, retry_on, max_retries } = defaults;
        Self {
            max_attempts: max_retries,
            timeout_seconds: DEFAULT_TIMEOUT_SECONDS,
            retry_on,
            body_format,
            is_active: true,
            ..Self::default()
        }
    }

    pub fn from_row(service: &Service, row: &Row) -> Result<Self> {
        Ok(Self {
            url: row.get("url"),
            description: row.get("description"),
            subscriptions: row.get::<_, Json<_>>("subscriptions").0,
            secrets: service.settings.sealer.open(row.get::<_, EndpointId>("id"), row.get("secrets"))?,
            max_attempts: row.get("max_attempts"),
            timeout_seconds: row.get("timeout_seconds"),
            retry_on: row.get("retry_on"),
            body_format: row.get("body_format"),
            limits: Limits::from_row(row),
            is_active: row.get("is_active"),
            reactivated: false,
        })
    }

    pub fn reactivate(&mut self) {
        (self.is_active, self.reactivated) = (true, true);
    }

    pub fn apply(&mut self, input: EndpointInput, surroundings: &Surroundings) -> Result<()> {
        let Surroundings { settings, defaults, catalog } = surroundings;
        if let Some(headers) = input.headers {
            self.secrets.headers = checked_headers(headers.unwrap_or_default(), &self.secrets.headers, settings)?;
        }
        if let Some(url) = input.url {
            let (url, authorization) = checked_url(&required("url", url)?, settings)?;
            authorization.into_iter().for_each(|value| set_authorization(&mut self.secrets.headers, value));
            self.url = url;
        }
        if let Some(subscriptions) = input.subscriptions {
            self.subscriptions = checked_subscriptions(subscriptions.unwrap_or_default(), catalog)?;
        }
        if let Some(description) = input.description {
            self.description = optional_text("description", description)?;
        }
        if let Some(secret) = input.signing_secret {
            self.secrets.secrets = secret.map(|text| given_secret(&text, self.secrets.secrets.as_ref())).transpose()?;
        }
        if let Some(most) = input.max_retries {
            self.max_attempts = check_range("max_retries", most.unwrap_or(defaults.max_retries), 1..=32)?;
        }
        if let Some(seconds) = input.timeout_seconds {
            self.timeout_seconds = check_range("timeout_seconds", seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS), 1..=60)?;
        }
        if let Some(rate) = input.rate_limit_config {
            self.limits.rate = rate.map(checked_rate).transpose()?;
        }
        if let Some(most) = input.max_concurrency {
            self.limits.max_concurrency =
                most.map(|most| check_range("max_concurrency", most, 1..=1000)).transpose()?;
        }
        self.limits.ordered = input.ordered.map_or(self.limits.ordered, Option::unwrap_or_default);
        self.retry_on = input.retry_on.map_or(self.retry_on, |given| given.unwrap_or(defaults.retry_on));
        self.body_format = input.body_format.map_or(self.body_format, |given| given.unwrap_or(defaults.body_format));
        match input.is_active.map(|given| required("is_active", given)).transpose()? {
            Some(true) if !self.is_active => self.reactivate(),
            given => self.is_active = given.unwrap_or(self.is_active),
        }
        Ok(())
    }
}

fn checked_rate(rate: RateLimit) -> Result<RateLimit> {
    Ok(RateLimit {
        duration_ms: check_range("rate_limit_config.duration_ms", rate.duration_ms, 1..=86_400_000)?,
        max_requests: check_range("rate_limit_config.max_requests", rate.max_requests, 1..=1_000_000)?,
    })
}

fn checked_subscriptions(given: Vec<Subscription>, catalog: &[EventDefinition]) -> Result<Vec<Subscription>> {
    if given.len() > MOST_SUBSCRIPTIONS {
        return Err(Error::invalid(
            "subscriptions",
            format!("must hold {MOST_SUBSCRIPTIONS} at most; a wildcard such as `invoice.*` covers many"),
        ));
    }
    let checked = given.into_iter().enumerate().map(|(index, subscription)| {
        subscription.checked(catalog).map_err(|error| error.of_field(format!("subscriptions[{index}]")))
    });
    let mut subscriptions = checked.collect::<Result<Vec<_>>>()?;
    subscriptions.sort_by(|a, b| a.event_name.cmp(&b.event_name));
    Ok(subscriptions)
}
