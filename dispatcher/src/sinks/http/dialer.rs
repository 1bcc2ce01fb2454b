//! Opens connections, straight to an address that the guard has passed, or through the proxy.

use std::error::Error;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use hookhaul_shared::address_policy::AddressPolicy;
use hookhaul_shared::credentials::take_basic_authorization;
use hookhaul_shared::settings::Settings;
use hookhaul_shared::tls;
use http::uri::Scheme;
use http::{HeaderValue, Uri};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpStream, lookup_host};
use tower_service::Service;
use url::Url;

use super::connection::Connection;
use super::failure::{Failure, Unresolved};

type AnyError = Box<dyn Error + Send + Sync>;

pub struct Dialer {
    connector: HttpsConnector<Route>,
    proxy: Option<Proxy>,
}

#[derive(Clone)]
pub struct Proxy {
    address: Uri,
    pub credentials: Option<HeaderValue>,
}

impl Dialer {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let proxy = settings.proxy_url.clone().map(Proxy::new).transpose()?;
        let route = match &proxy {
            Some(proxy) => Route::Through(proxy.clone(), tuned(HttpConnector::new())),
            None => Route::Direct(tuned(HttpConnector::new_with_resolver(GuardedResolver(Arc::new(
                settings.address_policy.clone(),
            ))))),
        };
        let tls = tls::client_config(settings.extra_ca_file.as_deref())?;
        let connector =
            HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().wrap_connector(route);
        Ok(Self { connector, proxy })
    }

    /// A plain request is addressed to the proxy itself; HTTPS passes through it unread.
    pub fn proxy_that_reads(&self, url: &Uri) -> Option<&Proxy> {
        self.proxy.as_ref().filter(|_| is_plain(url))
    }

    pub async fn connect(&self, url: &Uri) -> Result<Connection, Failure> {
        let stream = self.connector.clone().call(url.clone()).await.map_err(|error| match self.proxy {
            Some(_) => Failure::of(&*error).through_proxy(),
            None => Failure::of(&*error),
        })?;
        Connection::over(stream).await.map_err(|error| Failure::of(&error))
    }
}

impl Proxy {
    fn new(mut url: Url) -> anyhow::Result<Self> {
        let credentials = take_basic_authorization(&mut url).map(HeaderValue::try_from).transpose()?;
        Ok(Self { address: url.as_str().parse()?, credentials })
    }
}

fn is_plain(url: &Uri) -> bool {
    url.scheme() == Some(&Scheme::HTTP)
}

fn tuned<Resolver>(mut connector: HttpConnector<Resolver>) -> HttpConnector<Resolver> {
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector
}

#[derive(Clone)]
enum Route {
    Direct(HttpConnector<GuardedResolver>),
    Through(Proxy, HttpConnector),
}

impl Service<Uri> for Route {
    type Response = TokioIo<TcpStream>;
    type Error = AnyError;
    type Future = BoxFuture<'static, Result<Self::Response, AnyError>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), AnyError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, url: Uri) -> Self::Future {
        match self {
            Self::Direct(connector) => connector.call(url).err_into().boxed(),
            Self::Through(proxy, connector) if is_plain(&url) => {
                connector.call(proxy.address.clone()).err_into().boxed()
            }
            Self::Through(proxy, connector) => {
                let tunnel = Tunnel::new(proxy.address.clone(), connector.clone());
                proxy.credentials.iter().cloned().fold(tunnel, Tunnel::with_auth).call(url).err_into().boxed()
            }
        }
    }
}

/// The connector dials exactly the addresses that this returns, so a name cannot change its answer
/// between the check and the connection.
#[derive(Clone)]
struct GuardedResolver(Arc<AddressPolicy>);

impl Service<Name> for GuardedResolver {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = AnyError;
    type Future = BoxFuture<'static, Result<Self::Response, AnyError>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), AnyError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let policy = self.0.clone();
        Box::pin(async move {
            let found = lookup_host((name.as_str(), 0)).await.map_err(Unresolved)?;
            let (allowed, blocked): (Vec<_>, Vec<_>) = found.partition(|address| policy.check(address.ip()).is_ok());
            if let (None, Some(address)) = (allowed.first(), blocked.first()) {
                policy.check(address.ip())?;
            }
            Ok(allowed.into_iter())
        })
    }
}
