//! One entry of `AMQP_URL`.

use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use amq_protocol_uri::{AMQPScheme, AMQPUri};
use anyhow::{Context, anyhow, ensure};
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::amqp::Connection;
use crate::tls;

/// Short, so that a node that goes silent is given up within half a minute.
const HEARTBEAT_SECONDS: u16 = 10;
const EXPECTED: &str = "expected a URL such as amqp://user:password@host:5672/%2f, or amqps://";
const ENCODE: &str = "percent-encode the user name and password: `#` as %23, `/` as %2F, `?` as %3F and `,` as %2C";

#[derive(Clone)]
pub struct BrokerNode {
    uri: AMQPUri,
    tls: Option<TlsConnector>,
}

impl FromStr for BrokerNode {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        ensure!(!text.contains('#'), "a bare `#` ends a URL; {ENCODE}");
        let mut uri: AMQPUri = text.parse().map_err(|_| anyhow!("{EXPECTED}; {ENCODE}"))?;
        uri.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
        // A trailing slash names the empty virtual host, which nobody has.
        if uri.vhost.is_empty() {
            uri.vhost = "/".to_owned();
        }
        let query = text.split_once('?').map_or("", |(_, query)| query);
        let private_ca = url::form_urlencoded::parse(query.as_bytes())
            .find_map(|(name, path)| (name == "cacertfile").then(|| PathBuf::from(path.as_ref())));
        let secure = uri.scheme == AMQPScheme::AMQPS;
        let trust = (secure || private_ca.is_some()).then(|| tls::client_config(private_ca.as_deref()));
        let trust = trust.transpose().context("cacertfile")?;
        Ok(Self { uri, tls: trust.filter(|_| secure).map(|trust| Arc::new(trust).into()) })
    }
}

impl BrokerNode {
    pub async fn connect(&self, name: &str) -> anyhow::Result<Connection> {
        let (host, port) = (self.uri.authority.host.as_str(), self.uri.authority.port);
        let connected = async {
            let patience = self.uri.query.connection_timeout().unwrap_or(Duration::MAX);
            let socket = timeout(patience, TcpStream::connect((host, port))).await.context("connection_timeout")??;
            self.connect_over(socket, name).await
        };
        connected.await.map_err(|error| anyhow!("cannot reach RabbitMQ at {host}:{port}: {error:#}"))
    }

    async fn connect_over(&self, socket: TcpStream, name: &str) -> anyhow::Result<Connection> {
        socket.set_nodelay(true)?;
        let Some(tls) = &self.tls else { return Ok(Connection::open(socket, &self.uri, name).await?) };
        let host = ServerName::try_from(self.uri.authority.host.clone())?;
        Ok(Connection::open(tls.connect(host, socket).await?, &self.uri, name).await?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_sign_in_a_password_is_told_the_cure_and_not_repeated() {
        for password in ["hunter#2", "12#hunter", "hunter/2", "hunter?2"] {
            let error = format!("amqp://app:{password}@mq/%2f").parse::<BrokerNode>().err().unwrap().to_string();
            assert!(error.contains("percent-encode") && !error.contains("hunter"), "{error}");
        }
        let node: BrokerNode = "amqp://app:hunter%232@mq/".parse().unwrap();
        assert_eq!((node.uri.authority.userinfo.password.as_str(), node.uri.vhost.as_str()), ("hunter#2", "/"));
    }
}
