//! Where an endpoint's requests go. No message here repeats a URL, which can hold credentials.

use http::Uri;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::credentials::take_basic_authorization;
use crate::error::{Error, Result};
use crate::input::check_text;
use crate::keywords;
use crate::model::is_default;
use crate::settings::Settings;

const MOST_URL_BYTES: usize = 4096;

keywords! {
    /// How its events get there: by a request, by being fetched, or through a queue of the customer's.
    #[derive(Default)]
    EndpointType {
        #[default]
        Http = "http",
        Poll = "poll",
        Amqp = "amqp",
        Sqs = "sqs",
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Destination {
    #[serde(default, rename = "type", skip_serializing_if = "is_default")]
    pub kind: EndpointType,
    /// For the other types it is not given but worked out, as what lists and emails call the endpoint.
    pub url: String,
    /// Whether HTTP/2 is offered in the TLS handshake.
    #[serde(default, skip_serializing_if = "is_default")]
    pub http2: bool,
}

impl Destination {
    /// None if it has none of its own.
    pub fn http_url(&self) -> Option<&str> {
        (self.kind == EndpointType::Http).then_some(&self.url)
    }

    /// Leaves the URL as it will be requested, and returns the authorization that was written into it.
    pub(super) fn settle(&mut self, settings: &Settings) -> Result<Option<String>> {
        let mut url = checked_url("url", &self.url, settings)?;
        let authorization = take_basic_authorization(&mut url);
        self.url = url.into();
        Ok(authorization)
    }

    pub fn drop_login(&mut self) {
        if let Ok(mut url) = Url::parse(&self.url)
            && take_basic_authorization(&mut url).is_some()
        {
            self.url = url.into();
        }
    }
}

/// For any URL that a customer can aim us at.
pub(crate) fn checked_url(field: &str, given: &str, settings: &Settings) -> Result<Url> {
    let (invalid, given) = (|problem: &str| Error::invalid(field, problem), given.trim());
    check_text(field, given, MOST_URL_BYTES)?;
    if given.contains(char::is_control) {
        return Err(invalid("must not contain line breaks or other control characters"));
    }
    let mut url = Url::parse(given).map_err(|error| {
        let cure = if given.contains('@') { "; in a password, percent-encode `#`, `/` and `?`, as in %23" } else { "" };
        invalid(&format!("is not a URL such as https://example.com/webhooks: {error}{cure}"))
    })?;
    if url.fragment().is_some_and(|fragment| fragment.contains('@')) && url.path() == "/" && url.username().is_empty() {
        return Err(invalid("seems to have a `#` in its password; percent-encode it as %23"));
    }
    match url.scheme() {
        "https" => {}
        "http" if !settings.require_https => {}
        "http" => return Err(invalid("must start with https://, because HOOKHAUL_REQUIRE_HTTPS is on")),
        _ => return Err(invalid("must start with https:// or http://")),
    }
    settings.address_policy.check_literal(&url).map_err(|blocked| invalid(&blocked.to_string()))?;
    url.set_fragment(None);
    let mut requested = url.clone();
    take_basic_authorization(&mut requested);
    requested.as_str().parse::<Uri>().map_err(|error| invalid(&format!("cannot be requested: {error}")))?;
    Ok(url)
}

/// Whether what was entrusted to one URL may go to another: the same server, and no less encrypted.
pub fn is_same_server(before: &str, now: &str) -> bool {
    before == now
        || Url::parse(before).ok().zip(Url::parse(now).ok()).is_some_and(|(before, now)| {
            (before.host(), before.port()) == (now.host(), now.port())
                && (before.scheme() == now.scheme() || now.scheme() == "https")
        })
}

/// A query often holds a token, so this is how a URL is shown to whoever may not see secrets.
pub fn without_query(url: &str) -> &str {
    url.split('?').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_follows_a_new_path_or_encryption_but_no_new_server() {
        let follows = |before, now| is_same_server(before, now);
        assert!(follows("https://a.example/one", "https://a.example:443/two?x"));
        assert!(follows("http://a.example/", "https://a.example/"));
        for other in ["http://a.example/", "https://a.example:8443/", "https://b.a.example/"] {
            assert!(!follows("https://a.example/", other), "{other}");
        }
    }
}
