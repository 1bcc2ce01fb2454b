//! The HTTP client for requests to receivers: one deadline, no redirects, and a bounded answer.

mod answer;
mod connection;
mod dialer;
mod failure;
mod pool;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use bytes::Bytes;
use hookhaul_shared::address_policy::{AddressPolicy, Blocked};
use hookhaul_shared::settings::Settings;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{HeaderMap, HeaderValue, Method, Request, Response, Uri};
use http_body_util::Full;
use hyper::body::Incoming;
use tokio::time::{Instant, timeout_at};
use url::{Position, Url};

use self::answer::Answer;
use self::connection::Connection;
use self::dialer::Dialer;
use self::failure::Failure;
use self::pool::Pool;

/// An endpoint's URL in the forms that a request needs.
pub struct Destination {
    whole: Uri,
    path: Uri,
    host: HeaderValue,
    origin: Arc<str>,
    /// A literal address never reaches the resolver, so it is checked here.
    blocked: Option<Blocked>,
}

impl Destination {
    pub fn new(url: &str, policy: &AddressPolicy) -> anyhow::Result<Self> {
        let url = Url::parse(url).context("bad URL")?;
        Ok(Self {
            whole: url.as_str().parse()?,
            path: url[Position::BeforePath..Position::AfterQuery].parse()?,
            host: url[Position::BeforeHost..Position::AfterPort].parse()?,
            origin: url[..Position::AfterPort].into(),
            blocked: policy.check_literal(&url).err(),
        })
    }
}

pub struct Client {
    dialer: Dialer,
    pool: Pool,
}

impl Client {
    pub fn new(settings: &Settings, most_idle: usize) -> anyhow::Result<Self> {
        Ok(Self { dialer: Dialer::new(settings)?, pool: Pool::new(most_idle) })
    }

    pub async fn close_idle_connections(&self) {
        self.pool.close_idle_connections().await;
    }

    pub async fn post(
        &self,
        to: &Destination,
        headers: HeaderMap,
        body: &Bytes,
        timeout: Duration,
    ) -> Result<Answer, Failure> {
        if let Some(blocked) = &to.blocked {
            return Err(Failure::of(blocked));
        }
        let deadline = Instant::now() + timeout;
        let exchange = timeout_at(deadline, self.exchange(to, self.request(to, headers, body))).await;
        let (mut connection, response) = exchange.map_err(|_| Failure::timeout(timeout))??;
        let answer = connection.drive(Answer::read(response, deadline)).await;
        if connection.is_reusable().await {
            self.pool.put(&to.origin, connection);
        }
        Ok(answer)
    }

    fn request(&self, to: &Destination, mut headers: HeaderMap, body: &Bytes) -> Request<Full<Bytes>> {
        let mut request = Request::new(Full::new(body.clone()));
        let proxy = self.dialer.proxy_that_reads(&to.whole);
        if let Some(credentials) = proxy.and_then(|proxy| proxy.credentials.clone()) {
            headers.insert(PROXY_AUTHORIZATION, credentials);
        }
        headers.insert(HOST, to.host.clone());
        *request.method_mut() = Method::POST;
        *request.uri_mut() = if proxy.is_some() { to.whole.clone() } else { to.path.clone() };
        *request.headers_mut() = headers;
        request
    }

    async fn exchange(
        &self,
        to: &Destination,
        request: Request<Full<Bytes>>,
    ) -> Result<(Connection, Response<Incoming>), Failure> {
        if let Some(mut kept) = self.pool.take(&to.origin) {
            match kept.send(request.clone()).await {
                Ok(response) => return Ok((kept, response)),
                Err(error) if error.is_parse() => return Err(Failure::of(&error)),
                // A receiver may close an idle connection at any moment. That is no failure of the attempt.
                Err(_) => {}
            }
        }
        // Boxed because a handshake's state is large, and most attempts never make one.
        let mut fresh = Box::pin(self.dialer.connect(&to.whole)).await?;
        let response = fresh.send(request).await.map_err(|error| Failure::of(&error))?;
        Ok((fresh, response))
    }
}
