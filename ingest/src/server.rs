//! Serves a router with a bound on connections and on how long one may sit silent, and gives every
//! request an id.

use std::convert::Infallible;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::Router;
use axum::response::Response;
use http::{HeaderName, HeaderValue, Request};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tower_service::Service;
use tracing::Instrument;
use uuid::Uuid;

use hookhaul_shared::error::{Code, Error};
use hookhaul_shared::telemetry::metrics::counters;
use prometheus::IntCounter;

const MOST_CONNECTIONS: usize = 4096;
/// Longer than the 600 s for which some load balancers keep an idle connection, so that they are the ones to close it.
const LONGEST_SILENCE: Duration = Duration::from_secs(620);
const READ_BUFFER: usize = 64 << 10;
const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

pub static RESPONSES: LazyLock<[IntCounter; 4]> = LazyLock::new(|| {
    let responses = counters("http_responses_total", "Answers of the API and the portal.", &["class"]);
    ["2xx", "3xx", "4xx", "5xx"].map(|class| responses.with_label_values(&[class]))
});

pub async fn serve(listener: TcpListener, router: Router, stop: &CancellationToken) {
    let (places, open) = (Arc::new(Semaphore::new(MOST_CONNECTIONS)), GracefulShutdown::new());
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(LONGEST_SILENCE).max_buf_size(READ_BUFFER);
    let accepting = async {
        while let Ok(place) = places.clone().acquire_owned().await {
            let stream = match listener.accept().await {
                Ok((stream, _)) => stream,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            let _ = stream.set_nodelay(true);
            let router = router.clone();
            let connection =
                http.serve_connection(TokioIo::new(stream), service_fn(move |request| answer(router.clone(), request)));
            let connection = open.watch(connection);
            tokio::spawn(async move { (connection.await, place) });
        }
    };
    stop.run_until_cancelled(accepting).await;
    drop(listener);
    open.shutdown().await;
}

async fn answer(mut router: Router, request: Request<Incoming>) -> Result<Response, Infallible> {
    let given = request.headers().get(REQUEST_ID).filter(|id| id.len() <= 128).cloned();
    let id = given.unwrap_or_else(|| HeaderValue::from(Uuid::new_v4().as_u64_pair().1));
    let request_id = id.to_str().unwrap_or_default();
    let (method, uri) = (request.method().clone(), request.uri().clone());

    let mut response = router.call(request).instrument(tracing::debug_span!("request", request_id)).await?;

    // The query is left out, because a portal link has its ticket there.
    let (path, status) = (uri.path(), response.status().as_u16());
    match response.extensions().get::<Error>() {
        Some(error) if error.is_ours() => {
            tracing::warn!(request_id, %method, path, status, error = error.cause.as_ref().unwrap_or(&error.problem), "request failed");
        }
        // An app that is over its quota must not fill the log.
        Some(error) if error.code != Code::QuotaExceeded => {
            tracing::info!(request_id, %method, path, status, code = %error.code, "request refused")
        }
        _ => tracing::debug!(request_id, %method, path, status, "request answered"),
    }
    RESPONSES[usize::from(status / 100).clamp(2, 5) - 2].inc();
    response.headers_mut().insert(REQUEST_ID, id);
    Ok(response)
}
