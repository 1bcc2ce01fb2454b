//! The far end of every endpoint. It verifies nothing, to leave the processor to what is measured.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Empty, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::sleep;
use tokio_rustls::TlsAcceptor;

use super::options::Receiving;
use super::payload;
use super::tally::Tally;
use crate::exit::Exit;

const LARGEST_BODY: usize = 9 << 20;
/// Each endpoint opens connections of its own, and all of them at once.
const BACKLOG: u32 = 16_384;

struct Receiver {
    /// A path is this and the endpoint's number, so that another run's deliveries count for nothing.
    prefix: String,
    delay: Duration,
    tls: Option<TlsAcceptor>,
    tally: Arc<Mutex<Tally>>,
}

/// Gives the URL to which an endpoint's number is added, and what serves it until it fails.
pub fn start(
    options: &Receiving,
    run: &str,
    tally: Arc<Mutex<Tally>>,
) -> anyhow::Result<(String, impl Future<Output = anyhow::Error> + use<>)> {
    let Receiving { listen, receiver_url, tls_cert, tls_key, .. } = options;
    let no_address = Exit::BadInput.because(format!("--listen {listen} needs --receiver-url"));
    ensure!(receiver_url.is_some() || !listen.ip().is_unspecified(), no_address);
    let tls = tls_cert.as_ref().zip(tls_key.as_ref()).map(|(chain, key)| acceptor(chain, key)).transpose();
    let tls = tls.map_err(|error| Exit::BadInput.because(error))?;
    let socket = if listen.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(*listen).with_context(|| format!("cannot listen on {listen}"))?;
    let listener = socket.listen(BACKLOG)?;

    let own_url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr()?);
    let prefix = format!("/{run}/");
    let url = format!("{}{prefix}", receiver_url.as_ref().map_or(&*own_url, |url| url.as_str().trim_end_matches('/')));
    Ok((url, Arc::new(Receiver { prefix, delay: options.receiver_delay, tls, tally }).serve(listener)))
}

fn acceptor(chain: &Path, key: &Path) -> anyhow::Result<TlsAcceptor> {
    let chain = CertificateDer::pem_file_iter(chain).and_then(Iterator::collect).context("--tls-cert")?;
    let key = PrivateKeyDer::from_pem_file(key).context("--tls-key")?;
    let builder = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let config = builder.with_safe_default_protocol_versions()?.with_no_client_auth().with_single_cert(chain, key);
    Ok(Arc::new(config.context("--tls-cert and --tls-key")?).into())
}

impl Receiver {
    async fn serve(self: Arc<Self>, listener: TcpListener) -> anyhow::Error {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => drop(tokio::spawn(self.clone().converse(stream))),
                Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => {}
                Err(error) => return anyhow::Error::new(error).context("the receiver cannot accept a connection"),
            }
        }
    }

    async fn converse(self: Arc<Self>, stream: TcpStream) -> anyhow::Result<()> {
        stream.set_nodelay(true)?;
        let (mut http, service) = (http1::Builder::new(), service_fn(|request| self.answer(request)));
        http.auto_date_header(false);
        match &self.tls {
            Some(tls) => Ok(http.serve_connection(TokioIo::new(tls.accept(stream).await?), service).await?),
            None => Ok(http.serve_connection(TokioIo::new(stream), service).await?),
        }
    }

    async fn answer(&self, request: Request<Incoming>) -> Result<Response<Empty<Bytes>>, axum::BoxError> {
        let endpoint = request.uri().path().split_once(&self.prefix).and_then(|(_, number)| number.parse().ok());
        let body = Limited::new(request.into_body(), LARGEST_BODY).collect().await?.to_bytes();
        let status = match (endpoint, payload::number_in(&body)) {
            (None, _) => StatusCode::NOT_FOUND,
            // The test that comes before a run.
            (Some(_), None) => return Ok(Response::default()),
            (Some(endpoint), Some(event)) => match self.tally.lock().attempt(event, endpoint) {
                Some(true) => StatusCode::OK,
                Some(false) => StatusCode::INTERNAL_SERVER_ERROR,
                None => StatusCode::NOT_FOUND,
            },
        };
        if !self.delay.is_zero() {
            sleep(self.delay).await;
        }
        Ok(Response::builder().status(status).body(Empty::new())?)
    }
}
