//! Opens connections, straight to an address that the guard has passed, or through the proxy.

use std::net::IpAddr;
use std::sync::Arc;

use chrono::Utc;
use hookhaul_shared::address_policy::AddressPolicy;
use hookhaul_shared::settings::Settings;
use hookhaul_shared::tls::{self, Check, EXPIRY_WARNING, Identity, Trust};
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio::time::Instant;
use tokio_rustls::TlsConnector;
use url::{Host, Url};

use super::connection::{Connection, Stream};
use super::destination::Destination;
use super::failure::{Deadline, Failure};
use super::resolver::Resolver;
use super::{proxy, race};

const HTTP2: &[u8] = b"h2";

pub struct Dialer {
    resolver: Resolver,
    policy: AddressPolicy,
    proxy: Option<Url>,
    roots: Trust,
    /// The installation's, for endpoints that have no client certificate of their own.
    identity: Option<Identity>,
    /// For every destination without an identity.
    tls: Arc<ClientConfig>,
}

impl Dialer {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let roots = Trust::system_and(settings.extra_ca_file.as_deref())?;
        Ok(Self {
            resolver: Resolver::new(&settings.name_servers)?,
            policy: settings.address_policy.clone(),
            proxy: settings.proxy_url.clone(),
            tls: Arc::new(tls::verifying(roots.clone(), Check::IssuerAndName)),
            roots,
            identity: settings
                .client_identity_files
                .as_ref()
                .map(|(chain, key)| Identity::from_files(chain, key))
                .transpose()?,
        })
    }

    pub fn warn_of_expiry(&self) {
        let expires_at = self.identity.as_ref().and_then(Identity::expires_at);
        if let Some(expires_at) = expires_at.filter(|at| *at - Utc::now() <= EXPIRY_WARNING) {
            tracing::warn!(%expires_at, "the certificate in HOOKHAUL_CLIENT_CERT_FILE needs renewing");
        }
    }

    pub async fn connect(
        &self,
        to: &Destination,
        deadline: Deadline,
        offer_http2: bool,
    ) -> Result<Connection, Failure> {
        let started = Instant::now();
        let tcp = match self.proxy.as_ref().filter(|_| to.is_proxied) {
            Some(proxy) if to.is_tunnelled => proxy::tunnel(proxy, &to.host, to.port, deadline).await?,
            Some(proxy) => proxy::connect(proxy, deadline).await?,
            None => {
                const SILENT: &str = ", while connecting. Check the URL's port, and that the firewall lets us in";
                let addresses = deadline.limit(", while looking up the name", self.addresses(&to.host)).await?;
                deadline.limit(SILENT, race::connect(addresses, to.port)).await?
            }
        };
        let round_trip = started.elapsed();
        let (stream, is_http2) = match to.is_https {
            true => deadline.limit(", during the TLS handshake", self.secure(tcp, to, offer_http2)).await?,
            false => (Box::new(tcp) as Box<dyn Stream>, false),
        };
        Ok(Connection { stream, round_trip, is_http2 })
    }

    /// Exactly these are dialled, so a name cannot change its answer between the check and the connection.
    async fn addresses(&self, host: &Host) -> Result<Vec<IpAddr>, Failure> {
        let found = match host {
            Host::Domain(name) => self.resolver.resolve(name).await?,
            Host::Ipv4(address) => vec![(*address).into()],
            Host::Ipv6(address) => vec![(*address).into()],
        };
        let (allowed, blocked): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|address| self.policy.check(*address).is_ok());
        if let (None, Some(address)) = (allowed.first(), blocked.first()) {
            self.policy.check(*address).map_err(|blocked| Failure::blocked(&blocked))?;
        }
        Ok(allowed)
    }

    /// Also says whether the receiver chose HTTP/2.
    async fn secure(
        &self,
        tcp: TcpStream,
        to: &Destination,
        offer_http2: bool,
    ) -> Result<(Box<dyn Stream>, bool), Failure> {
        let name = match &to.host {
            Host::Domain(name) => ServerName::try_from(name.clone()).map_err(Failure::connection)?,
            Host::Ipv4(address) => IpAddr::from(*address).into(),
            Host::Ipv6(address) => IpAddr::from(*address).into(),
        };
        let connector =
            TlsConnector::from(to.own_tls(&self.roots, self.identity.as_ref()).unwrap_or(&self.tls).clone());
        let offered = if offer_http2 { vec![HTTP2.into(), b"http/1.1".into()] } else { Vec::new() };
        let stream =
            connector.with_alpn(offered).connect(name, tcp).await.map_err(|error| Failure::in_handshake(&error))?;
        let is_http2 = stream.get_ref().1.alpn_protocol() == Some(HTTP2);
        Ok((Box::new(stream), is_http2))
    }
}
