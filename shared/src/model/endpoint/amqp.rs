//! A customer's own broker. No message here repeats its URL, which holds a password.

use amq_protocol_uri::{AMQPQueryString, AMQPScheme, AMQPUri};
use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

use super::destination::is_same_server;
use super::{HOST_CHANGED, MASK, NOTHING_STORED};
use crate::error::{Error, Result};
use crate::input::check_text;
use crate::settings::Settings;

const MOST_URL_BYTES: usize = 2048;
const MOST_NAME_BYTES: usize = 255;
const HEARTBEAT_SECONDS: u16 = 30;
const EXPECTED: &str = "must be a URL such as amqps://user:password@host/vhost; in the password, percent-encode `#`, `/` and `?`, as in %23";

/// Each delivery is a persistent message, which the broker must route and confirm.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Amqp {
    /// Its password reads back masked.
    #[schema(example = "amqps://user:password@broker.example.com/orders")]
    pub url: String,
    /// Empty for the default exchange, where the routing key names a queue.
    #[serde(default)]
    pub exchange: String,
    /// By default the event's name.
    pub routing_key: Option<String>,
}

impl Amqp {
    /// With its login. What the URL's query asks for is not the customer's to choose.
    pub fn uri(&self) -> Result<AMQPUri> {
        let mut uri: AMQPUri = self.url.parse().map_err(|_| Error::invalid("url", EXPECTED))?;
        uri.query = AMQPQueryString { heartbeat: Some(HEARTBEAT_SECONDS), ..AMQPQueryString::default() };
        // A trailing slash names the empty virtual host, which nobody has.
        if uri.vhost.is_empty() {
            uri.vhost = "/".to_owned();
        }
        Ok(uri)
    }

    /// The broker as a web origin, which is the form that the guard and the dialer take.
    pub fn origin(&self) -> Result<Url> {
        let (url, uri) = (self.parsed()?, self.uri()?);
        let scheme = if uri.scheme == AMQPScheme::AMQPS { "https" } else { "http" };
        let origin = format!("{scheme}://{}:{}", url.host_str().unwrap_or_default(), uri.authority.port);
        origin.parse().map_err(|_| Error::invalid("url", EXPECTED))
    }

    fn parsed(&self) -> Result<Url> {
        self.url.parse().map_err(|_| Error::invalid("url", EXPECTED))
    }

    pub(super) fn mask(&mut self) {
        if let Ok(mut url) = self.parsed()
            && url.password().is_some()
            && url.set_password(Some(MASK)).is_ok()
        {
            self.url = url.into();
        }
    }

    /// Returns its address, less the login.
    pub(super) fn settle(&mut self, before: Option<&Self>, settings: &Settings) -> Result<String> {
        check_text("url", &self.url, MOST_URL_BYTES)?;
        let mut url = self.parsed()?;
        if url.password() == Some(MASK) {
            let stored = before.ok_or_else(|| Error::invalid("url", NOTHING_STORED))?;
            if !is_same_server(stored.origin()?.as_str(), self.origin()?.as_str()) {
                return Err(Error::invalid("url", format!("its password {HOST_CHANGED}")));
            }
            url.set_password(stored.parsed()?.password()).map_err(|()| Error::invalid("url", EXPECTED))?;
        }
        self.url = url.to_string();
        if before.is_none_or(|before| before.url != self.url) {
            self.check_broker(settings)?;
        }
        self.routing_key.take_if(|key| key.trim().is_empty());
        for (field, name) in [("exchange", Some(&mut self.exchange)), ("routing_key", self.routing_key.as_mut())] {
            if let Some(name) = name {
                *name = name.trim().to_owned();
                Some(&name)
                    .filter(|name| !name.is_empty())
                    .map_or(Ok(()), |name| check_text(field, name, MOST_NAME_BYTES))?;
            }
        }
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        Ok(format!("{}://{}{port}{}", url.scheme(), url.host_str().unwrap_or_default(), url.path()))
    }

    fn check_broker(&self, settings: &Settings) -> Result<()> {
        let origin = self.origin()?;
        if settings.require_https && origin.scheme() == "http" {
            return Err(Error::invalid("url", "must start with amqps://, because HOOKHAUL_REQUIRE_HTTPS is on"));
        }
        settings.address_policy.check_literal(&origin).map_err(|blocked| Error::invalid("url", blocked))
    }
}
