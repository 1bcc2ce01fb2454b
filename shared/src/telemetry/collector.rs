//! Sends spans to an OpenTelemetry collector, as the standard `OTEL_*` variables say. They go in batches from a thread
//! of their own, and are dropped if they cannot, so a collector that is down holds up nothing.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::ensure;
use bytes::Bytes;
use http::{Request, Response};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use opentelemetry::KeyValue;
use opentelemetry_http::hyper::HyperClient;
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{SpanExporter, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tokio::runtime::Handle;

use crate::tls;

/// None unless it is asked for.
pub fn provider() -> anyhow::Result<Option<SdkTracerProvider>> {
    let is_on = match variable("OTEL_TRACES_EXPORTER") {
        Some(exporters) => exporters.split(',').any(|exporter| exporter.trim() == "otlp"),
        None => of_exporter("ENDPOINT").is_some(),
    };
    if !is_on || variable("OTEL_SDK_DISABLED").is_some_and(|disabled| disabled.eq_ignore_ascii_case("true")) {
        return Ok(None);
    }
    ensure!(
        of_exporter("PROTOCOL").is_none_or(|protocol| protocol != "grpc"),
        "OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf, which a collector takes on port 4318"
    );
    let trust = tls::client_config(of_exporter("CERTIFICATE").as_deref().map(Path::new))?;
    let connector = HttpsConnectorBuilder::new().with_tls_config(trust).https_or_http().enable_http1().build();
    let timeout = Duration::from_millis(of_exporter("TIMEOUT").and_then(|text| text.parse().ok()).unwrap_or(10_000));
    let link =
        Link { http: HyperClient::new(connector, timeout, None), runtime: Handle::current(), is_down: false.into() };
    let exporter = SpanExporter::builder().with_http().with_http_client(link).build()?;

    let is_named = variable("OTEL_SERVICE_NAME").is_some()
        || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|attributes| attributes.contains("service.name="));
    let resource = Resource::builder()
        .with_attributes((!is_named).then(|| KeyValue::new("service.name", "hookhaul")))
        .with_attribute(KeyValue::new("service.version", crate::VERSION));
    Ok(Some(SdkTracerProvider::builder().with_resource(resource.build()).with_batch_exporter(exporter).build()))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn of_exporter(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

#[derive(Debug)]
struct Link {
    http: HyperClient<HttpsConnector<HttpConnector>>,
    /// The exporter's thread has none.
    runtime: Handle,
    is_down: AtomicBool,
}

#[async_trait::async_trait]
impl HttpClient for Link {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let http = self.http.clone();
        let answer = self.runtime.spawn(async move { http.send_bytes(request).await }).await?;
        let problem = match &answer {
            Ok(answer) => (!answer.status().is_success()).then(|| format!("it answered {}", answer.status())),
            Err(error) => anyhow::Chain::new(&**error).last().map(ToString::to_string),
        };
        match (self.is_down.swap(problem.is_some(), Relaxed), problem) {
            (false, Some(error)) => tracing::warn!(error, "the trace collector takes no spans"),
            (true, None) => tracing::info!("the trace collector takes spans again"),
            _ => {}
        }
        answer
    }
}
