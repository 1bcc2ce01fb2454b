use std::collections::BTreeMap;

use hookhaul_control::svix::endpoints::{event_types_of, rate_of, set_event_types, set_rate};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::{check_range, required};
use hookhaul_shared::model::{Endpoint, EndpointConfig, Metadata};
use hookhaul_shared::signing::{Rotation, Secret};
use serde_json::{Value, json};

use super::{body, checked_channels, checked_rate, checked_uid, either, not_empty, not_null};

pub type Headers = BTreeMap<String, String>;

/// Beyond those that no endpoint of ours can have.
const REFUSED_PREFIXES: [&str; 9] =
    ["svix-", "x-svix-", "x-amz-", "x-amzn-", "x-goog-", "x-google", "x-gfe", "x-azure-", "x-fd-"];
const REFUSED_HEADERS: [&str; 11] = [
    "user-agent",
    "content-language",
    "content-location",
    "proxy-authenticate",
    "trailers",
    "age",
    "cache-control",
    "clear-site-data",
    "expires",
    "pragma",
    "warning",
];

body!(EndpointIn {
    url: String,
    description: String,
    uid: String,
    disabled: bool,
    event_types: Vec<String>,
    filter_types: Vec<String>,
    channels: Vec<String>,
    metadata: Metadata,
    throttle_rate: i64,
    rate_limit: i64,
    version: u16,
    secret: String,
    headers: Headers,
});

impl EndpointIn {
    pub fn names_event_types(&self) -> bool {
        matches!((&self.event_types, &self.filter_types), (Some(Some(_)), _) | (_, Some(Some(_))))
    }

    pub fn create(mut self, config: &mut EndpointConfig, blank: &EndpointConfig, offered: &[String]) -> Result<()> {
        config.secrets.headers = self.headers.take().flatten().unwrap_or_default();
        check_header_names(config.secrets.headers.keys())?;
        let secret = self.secret.take().flatten().map(|given| read_secret("secret", &given)).transpose()?;
        config.secrets.secrets = Some(Rotation::new(secret.unwrap_or_else(Secret::generate)));
        self.replace(config, blank, offered)
    }

    /// What is left out gets its default, but the secret and the headers stay.
    pub fn replace(self, config: &mut EndpointConfig, blank: &EndpointConfig, offered: &[String]) -> Result<()> {
        let whole = Self {
            url: Some(required("url", self.url)?),
            description: Some(Some(self.description.flatten().unwrap_or_default())),
            uid: Some(self.uid.flatten()),
            disabled: Some(Some(self.disabled.flatten().unwrap_or(false))),
            event_types: Some(self.event_types.flatten()),
            channels: Some(self.channels.flatten()),
            metadata: Some(self.metadata.flatten()),
            throttle_rate: Some(self.throttle_rate.flatten()),
            version: Some(self.version.flatten()),
            secret: None,
            ..self
        };
        whole.apply(config, blank, offered)
    }

    /// `offered` are the event types that it can be given.
    pub fn apply(self, config: &mut EndpointConfig, blank: &EndpointConfig, offered: &[String]) -> Result<()> {
        let spec = &mut config.spec;
        if let Some(url) = not_null("url", self.url)? {
            spec.destination.url = url;
        }
        if let Some(description) = not_null("description", self.description)? {
            spec.description = Some(description).filter(|text| !text.is_empty());
        }
        if let Some(uid) = self.uid.filter(|uid| *uid != spec.uid) {
            spec.uid = checked_uid("uid", uid, "ep_")?;
        }
        if let Some(channels) =
            self.channels.filter(|given| given.as_ref().is_none_or(|given| given.is_empty() || *given != spec.channels))
        {
            spec.channels = checked_channels(channels)?;
        }
        if let Some(metadata) = self.metadata {
            spec.metadata = metadata.unwrap_or_default();
        }
        if let Some(version) = self.version {
            spec.svix_version =
                version.map(|version| check_range("version", version, 1..=u16::MAX)).transpose()?.filter(|it| *it != 1);
        }
        if let Some(disabled) = not_null("disabled", self.disabled)? {
            config.is_active = !disabled;
        }
        if let Some(rate) = either(self.throttle_rate, self.rate_limit) {
            set_rate(config, blank, checked_rate(rate)?);
        }
        if let Some(Some(given)) = self.secret {
            config.secrets.secrets =
                Some(Rotation::given(read_secret("secret", &given)?, config.secrets.secrets.take()));
        }
        let Some(names) = either(self.event_types, self.filter_types) else { return Ok(()) };
        let names = not_empty("eventTypes", names)?;
        let is_known =
            |name: &&String| offered.contains(name) || config.subscriptions.iter().any(|one| one.event_name == **name);
        if let Some(unknown) = names.iter().flatten().find(|name| !is_known(name)) {
            return Err(Error::invalid("eventTypes", format!("`{unknown}` is not an event type, or is archived")));
        }
        set_event_types(config, names);
        Ok(())
    }
}

/// The prefix of a shared secret may be left out.
pub fn read_secret(field: &str, given: &str) -> Result<Secret> {
    let secret = Secret::of_any_kind(given).or_else(|_| Secret::of_any_kind(&format!("whsec_{given}")));
    let expected = "expected `whsec_` and Base64 of 24 to 75 bytes, or `whsk_` and Base64 of an Ed25519 key's 64";
    secret.ok().filter(|secret| secret.strength_in_bytes() >= 24).ok_or_else(|| Error::invalid(field, expected))
}

pub fn check_header_names<'a>(names: impl IntoIterator<Item = &'a String>) -> Result<()> {
    let is_refused =
        |name: &str| REFUSED_HEADERS.contains(&name) || REFUSED_PREFIXES.iter().any(|it| name.starts_with(it));
    match names.into_iter().find(|name| is_refused(&name.trim().to_ascii_lowercase())) {
        Some(name) => Err(Error::invalid(format!("headers.{name}"), "is reserved, and cannot be set")),
        None => Ok(()),
    }
}

pub fn id_of(endpoint: &Endpoint) -> String {
    endpoint.config.spec.imported_id.clone().unwrap_or_else(|| endpoint.id.for_svix())
}

pub fn shown(endpoint: Endpoint) -> Value {
    let (config, spec) = (&endpoint.config, &endpoint.config.spec);
    let (event_types, rate) = (event_types_of(config), rate_of(config));
    json!({
        "id": id_of(&endpoint), "uid": spec.uid, "url": config.url(), "description": spec.description.as_deref().unwrap_or_default(),
        "disabled": !config.is_active, "version": spec.svix_version.unwrap_or(1), "metadata": spec.metadata,
        "eventTypes": event_types, "filterTypes": event_types, "channels": Some(&spec.channels).filter(|it| !it.is_empty()),
        "throttleRate": rate, "rateLimit": rate, "createdAt": endpoint.created_at, "updatedAt": endpoint.updated_at,
    })
}
