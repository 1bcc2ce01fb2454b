//! `/healthz`, `/startedz`, `/readyz` and `/metrics`. None of them waits for the database or the broker.

use std::net::SocketAddr;

use anyhow::Context as _;
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use prometheus::TextEncoder;
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::CancellationToken;

use super::metrics::PROCESS;
use crate::context::Context;
use crate::store;

#[derive(Clone)]
pub struct Readiness {
    pub context: Context,
    /// Cancelled once start-up is over.
    pub started: CancellationToken,
    /// False for a process with ingest in it, which accepts events while the broker is away.
    pub needs_broker: bool,
}

impl Readiness {
    fn obstacle(&self) -> Option<&'static str> {
        let Context { stop, database, broker, .. } = &self.context;
        let obstacles = [
            (stop.is_cancelled(), "stopping"),
            (!database.is_up(), "waiting for PostgreSQL"),
            (!self.started.is_cancelled(), "starting"),
            (store::disk_is_full(), "PostgreSQL's disk is full"),
        ];
        let obstacle = obstacles.into_iter().find_map(|(holds, obstacle)| holds.then_some(obstacle));
        obstacle.or_else(|| broker.obstacle().filter(|_| self.needs_broker))
    }
}

/// Opens one of the process's listeners. `setting` is named if that fails.
pub fn bind(listener: &str, setting: &str, address: SocketAddr) -> anyhow::Result<TcpListener> {
    let open = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(4096)
    };
    let opened = open().with_context(|| format!("HOOKHAUL_{setting}: cannot listen on {address}"))?;
    tracing::info!(listener, address = %opened.local_addr()?, "listening");
    Ok(opened)
}

pub async fn serve_probes(listener: TcpListener, readiness: Readiness) -> std::io::Result<()> {
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/startedz", get(started))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .with_state(readiness);
    axum::serve(listener, routes).await
}

/// For a load balancer in front of ingest, which answers 503 itself while the database is away.
async fn started(State(Readiness { context, started, .. }): State<Readiness>) -> (StatusCode, &'static str) {
    match (started.is_cancelled(), context.stop.is_cancelled()) {
        (true, false) => (StatusCode::OK, "started\n"),
        (_, true) => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n"),
        (false, _) => (StatusCode::SERVICE_UNAVAILABLE, "starting\n"),
    }
}

async fn ready(State(readiness): State<Readiness>) -> (StatusCode, String) {
    match readiness.obstacle() {
        None => (StatusCode::OK, "ready\n".to_owned()),
        Some(obstacle) => (StatusCode::SERVICE_UNAVAILABLE, format!("{obstacle}\n")),
    }
}

async fn metrics(State(readiness): State<Readiness>) -> Result<impl IntoResponse, StatusCode> {
    let pool = readiness.context.database.pool_status();
    PROCESS.pool_connections.with_label_values(&["idle"]).set(pool.available as i64);
    PROCESS.pool_connections.with_label_values(&["busy"]).set(pool.size.saturating_sub(pool.available) as i64);
    PROCESS.pool_waiters.set(pool.waiting as i64);
    let text = TextEncoder::new().encode_to_string(&prometheus::gather());
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?))
}
