//! Requests to the identity provider. Only the operator can aim them, so they pass no guard.

use std::error::Error as _;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::tls;
use http::header::ACCEPT;
use http::request::Builder;
use http_body_util::{BodyExt, Full, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::refused;

const ANSWERED_WITHIN: Duration = Duration::from_secs(10);
const MOST_BYTES: usize = 1 << 20;
/// Anyone can begin a sign-in, so a provider that hangs must not gather requests.
const MOST_AT_ONCE: usize = 32;

pub struct Client {
    http: legacy::Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    places: Semaphore,
}

impl Client {
    pub fn new(extra_ca: Option<&Path>) -> anyhow::Result<Self> {
        let connector =
            HttpsConnectorBuilder::new().with_tls_config(tls::client_config(extra_ca)?).https_or_http().enable_http1();
        // Sign-ins are too far apart for a kept connection to be alive.
        let http = legacy::Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build(connector.build());
        Ok(Self { http, places: Semaphore::new(MOST_AT_ONCE) })
    }

    /// `what` names the provider's endpoint in an error.
    pub async fn json<T: DeserializeOwned>(&self, what: &str, request: Builder, body: String) -> Result<T> {
        let failed = |cause: String| Error::unavailable(format!("the identity provider's {what} {cause}"));
        let _place =
            self.places.try_acquire().map_err(|_| failed("has too many requests waiting; try again".to_owned()))?;
        let request = request.header(ACCEPT, "application/json").body(body.into());
        let request = request.map_err(|error| failed(format!("cannot be requested: {error}")))?;
        let exchange = async {
            let (head, body) = self.http.request(request).await.map_err(|error| root_cause(&error))?.into_parts();
            let body = Limited::new(body, MOST_BYTES).collect().await.map_err(|error| error.to_string())?;
            Ok::<_, String>((head.status, body.to_bytes()))
        };
        let answer =
            timeout(ANSWERED_WITHIN, exchange).await.unwrap_or_else(|_| Err("no answer within 10 s".to_owned()));
        let (status, body) = answer.map_err(|cause| failed(format!("cannot be reached: {cause}")))?;
        if status.is_success() {
            return serde_json::from_slice(&body)
                .map_err(|error| failed(format!("gave an answer that cannot be read: {error}")));
        }
        let refusal: Value = serde_json::from_slice(&body).unwrap_or_default();
        Err(match refusal["error"].as_str().filter(|_| status.is_client_error()) {
            Some(error) => refused(format!(
                "the identity provider's {what} said {}",
                explained(error, refusal["error_description"].as_str())
            )),
            None => failed(format!("answered {status}")),
        })
    }
}

pub fn explained(error: &str, description: Option<&str>) -> String {
    description.map_or_else(|| error.to_owned(), |description| format!("{error} ({description})"))
}

fn root_cause(error: &legacy::Error) -> String {
    std::iter::successors(error.source(), |cause| (*cause).source())
        .last()
        .map_or_else(|| error.to_string(), ToString::to_string)
}
