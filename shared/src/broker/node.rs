//! One entry of `AMQP_URL`.

use std::str::FromStr;

use anyhow::{Context, anyhow};
use lapin::tcp::OwnedTLSConfig;
use lapin::uri::AMQPUri;
use lapin::{Connection, ConnectionProperties, DefaultConnectionBuilder};
use url::Url;

/// Short, so that a node that goes silent is given up within half a minute.
const HEARTBEAT_SECONDS: u16 = 10;

#[derive(Clone)]
pub struct BrokerNode {
    uri: AMQPUri,
    /// From the URL's `cacertfile`, as PEM.
    private_ca: Option<String>,
}

impl FromStr for BrokerNode {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let expected = || anyhow!("expected a URL such as amqp://user:password@host:5672/%2f, or amqps://");
        let mut uri: AMQPUri = text.parse().map_err(|_| expected())?;
        uri.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
        // A trailing slash names the empty virtual host, which nobody has.
        if uri.vhost.is_empty() {
            uri.vhost = "/".to_owned();
        }
        let url = Url::parse(text).map_err(|_| expected())?;
        let ca_file = url.query_pairs().find(|(name, _)| name == "cacertfile");
        let private_ca = ca_file.map(|(_, path)| {
            crate::tls::read_roots(path.as_ref().as_ref())?;
            anyhow::Ok(std::fs::read_to_string(path.as_ref())?)
        });
        Ok(Self { uri, private_ca: private_ca.transpose().context("cacertfile")? })
    }
}

impl BrokerNode {
    pub async fn connect(&self, name: &str) -> anyhow::Result<Connection> {
        let builder = DefaultConnectionBuilder::new()?
            .with_uri(self.uri.clone())
            .with_properties(ConnectionProperties::default().with_connection_name(name.into()))
            .with_tls_config(OwnedTLSConfig { identity: None, cert_chain: self.private_ca.clone() });
        let at = &self.uri.authority;
        builder.connect().await.map_err(|error| anyhow!("cannot reach RabbitMQ at {}:{}: {error}", at.host, at.port))
    }
}
