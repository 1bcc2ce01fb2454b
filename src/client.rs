//! The HTTP API, as the commands call it.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use clap::Args;
use hookhaul_shared::tls;
use http_body_util::{BodyExt, Full};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, RETRY_AFTER};
use hyper::http::request;
use hyper::{Method, Request, StatusCode};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::timeout;
use url::{Url, form_urlencoded};

use crate::exit::Exit;

const DEADLINE: Duration = Duration::from_secs(30);
/// However long a server asks us to wait, since the quota may be raised meanwhile.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const LARGEST_PAGE: usize = 500;

#[derive(Args)]
#[command(next_help_heading = "Server")]
pub struct Server {
    /// Where the API is
    #[arg(long, env = "HOOKHAUL_URL", default_value = "http://127.0.0.1:8080", value_parser = web_url)]
    url: Url,
    /// An API key; prefer the variable, which other users cannot see
    #[arg(long, env = "HOOKHAUL_API_KEY", hide_env_values = true, value_name = "KEY")]
    api_key: Option<String>,
}

impl Server {
    pub fn client(&self) -> anyhow::Result<Client> {
        let key = self.api_key.as_deref().map(str::trim).filter(|key| !key.is_empty());
        Client::new(&self.url, key.ok_or_else(|| Exit::NotAllowed.because("set HOOKHAUL_API_KEY to an API key"))?)
    }
}

pub fn web_url(text: &str) -> Result<Url, &'static str> {
    let is_plain = |url: &Url| url.username().is_empty() && url.query().is_none() && url.fragment().is_none();
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && is_plain(url));
    url.ok_or("expected a URL such as https://hooks.example.com, with no user or query")
}

/// An app's slug, which is safe in a path.
#[derive(Clone)]
pub struct App(String);

impl App {
    pub fn path(&self, rest: impl fmt::Display) -> String {
        format!("/webhooks/apps/{self}{rest}")
    }
}

impl FromStr for App {
    type Err = &'static str;

    fn from_str(slug: &str) -> Result<Self, Self::Err> {
        let valid = !slug.is_empty() && slug.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        valid.then(|| Self(slug.to_owned())).ok_or("expected an app's slug: letters, digits, dashes or underscores")
    }
}

impl fmt::Display for App {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// The filters of a list. Those without a value are left out.
pub type Query<'a> = &'a [(&'static str, Option<String>)];

pub fn with_query(path: &str, query: Query) -> String {
    let given = query.iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
    format!("{path}?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish())
}

#[derive(Deserialize)]
pub struct Page<T> {
    pub data: Vec<T>,
    pub next_cursor: Option<String>,
}

#[derive(Clone)]
pub struct Client {
    http: legacy::Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    pub url: String,
    authorization: HeaderValue,
}

impl Client {
    pub fn new(url: &Url, key: &str) -> anyhow::Result<Self> {
        let authorization = HeaderValue::try_from(format!("Bearer {key}"))
            .map_err(|_| Exit::NotAllowed.because("the API key holds a control character"))?;
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        // Reading the system's roots takes longer than most commands do.
        let trust = match url.scheme() {
            "https" => tls::client_config(None)?,
            _ => tls::trusting(rustls::RootCertStore::empty()),
        };
        let connector = HttpsConnectorBuilder::new().with_tls_config(trust).https_or_http().enable_http1();
        let http = legacy::Client::builder(TokioExecutor::new()).build(connector.wrap_connector(tcp));
        Ok(Self { http, url: url.as_str().trim_end_matches('/').to_owned(), authorization })
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        self.send(Method::GET, path, Bytes::new()).await?.read()
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> anyhow::Result<T> {
        self.send(Method::POST, path, serde_json::to_vec(body)?.into()).await?.read()
    }

    pub async fn patch(&self, path: &str, body: &Value) -> anyhow::Result<Value> {
        self.send(Method::PATCH, path, body.to_string().into()).await?.read()
    }

    /// What is gone already counts as deleted.
    pub async fn delete(&self, path: &str) -> anyhow::Result<()> {
        let answer = self.send(Method::DELETE, path, Bytes::new()).await?;
        if answer.status == StatusCode::NOT_FOUND { Ok(()) } else { answer.check() }
    }

    /// The first `most` items of a list, however many pages that takes.
    pub async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        query: Query<'_>,
        most: usize,
    ) -> anyhow::Result<Page<T>> {
        let mut all = Page { data: Vec::new(), next_cursor: None };
        loop {
            let limit = (most - all.data.len()).min(LARGEST_PAGE);
            let paging = [("limit", Some(limit.to_string())), ("cursor", all.next_cursor)];
            let page: Page<T> = self.get(&with_query(path, &[query, &paging].concat())).await?;
            all.data.extend(page.data);
            all.next_cursor = page.next_cursor;
            if all.next_cursor.is_none() || all.data.len() >= most {
                return Ok(all);
            }
        }
    }

    /// Fails only if no answer comes.
    pub async fn send(&self, method: Method, path: &str, body: Bytes) -> anyhow::Result<Answer> {
        self.exchange(Request::builder().method(method), path, body).await
    }

    pub async fn post_once(&self, path: &str, idempotency_key: String, body: Bytes) -> anyhow::Result<Answer> {
        self.exchange(Request::post("/").header("idempotency-key", idempotency_key), path, body).await
    }

    async fn exchange(&self, begun: request::Builder, path: &str, body: Bytes) -> anyhow::Result<Answer> {
        let request = begun
            .uri(format!("{}{path}", self.url))
            .header(AUTHORIZATION, &self.authorization)
            .header(CONTENT_TYPE, HeaderValue::from_static("application/json"))
            .body(Full::new(body))?;
        let exchange = async {
            let (head, body) = self.http.request(request).await?.into_parts();
            let seconds = head.headers.get(RETRY_AFTER).and_then(|seconds| seconds.to_str().ok()?.parse().ok());
            let retry_after = Duration::from_secs(seconds.unwrap_or(1)).clamp(Duration::from_secs(1), LONGEST_WAIT);
            anyhow::Ok(Answer { status: head.status, retry_after, body: body.collect().await?.to_bytes() })
        };
        let answer = timeout(DEADLINE, exchange).await.map_err(anyhow::Error::from).flatten();
        answer
            .map_err(|error| Exit::Unavailable.because(format!("no answer from {}: {}", self.url, error.root_cause())))
    }
}

pub struct Answer {
    pub status: StatusCode,
    pub retry_after: Duration,
    body: Bytes,
}

impl Answer {
    pub fn read<T: DeserializeOwned>(&self) -> anyhow::Result<T> {
        self.check()?;
        serde_json::from_slice(&self.body).context("the answer is not one of Hookhaul's API; check --url")
    }

    pub fn check(&self) -> anyhow::Result<()> {
        if self.status.is_success() { Ok(()) } else { Err(self.exit().because(self.message())) }
    }

    /// It has a `code` only if the API refused, and not something on the way to it.
    pub fn refusal(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// Why the request was refused.
    pub fn message(&self) -> String {
        let refusal = self.refusal();
        let said =
            [&refusal["message"], &refusal["detail"], &refusal["detail"][0]["msg"]].into_iter().find_map(Value::as_str);
        said.map_or_else(|| format!("the server answered {}", self.status), str::to_owned)
    }

    /// Whether a part of the batch might be taken.
    pub fn asks_for_less(&self) -> bool {
        matches!(self.status, StatusCode::PAYLOAD_TOO_LARGE | StatusCode::TOO_MANY_REQUESTS)
    }

    pub fn exit(&self) -> Exit {
        match self.status.as_u16() {
            400 | 413 | 422 => Exit::BadInput,
            401 | 403 => Exit::NotAllowed,
            404 => Exit::NotFound,
            409 => Exit::Conflict,
            429 | 502..=504 => Exit::Unavailable,
            _ => Exit::Failed,
        }
    }
}
