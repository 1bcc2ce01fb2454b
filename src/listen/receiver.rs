//! Verifies, prints and answers each request.

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, State};
use bytes::Bytes;
use chrono::Utc;
use hookhaul_shared::signing::Scheme;
use hyper::{HeaderMap, StatusCode, Uri};
use serde_json::{Map, Value, json};
use tokio::net::TcpListener;
use tokio::sync::{Mutex, mpsc};

use super::verify::{Keys, TokenRules, verify};
use crate::client::{App, Client};
use crate::terminal::{self, printable};

/// More than `MAX_PAYLOAD_BYTES` can be.
const LARGEST_BODY: usize = 16 << 20;

type Verdict = Result<Vec<Scheme>, String>;

pub struct Receiver {
    pub keys: Mutex<Keys>,
    /// Where to get the keys again when a request fails, in case they were rotated.
    pub source: Option<(Client, App)>,
    pub token_rules: TokenRules,
    /// The answer to a request that is not refused.
    pub status: StatusCode,
    pub json: bool,
}

impl Receiver {
    /// Ends only when it can no longer print.
    pub async fn serve(self, listener: TcpListener) -> anyhow::Result<()> {
        let (failures, mut failed) = mpsc::channel(1);
        let receive = async move |State(receiver): State<Arc<Self>>, uri: Uri, headers: HeaderMap, body: Bytes| {
            let verdict = receiver.verdict(&headers, &body).await;
            let show = if receiver.json { print_json } else { print_text };
            if let Err(error) = show(&uri, &headers, &String::from_utf8_lossy(&body), &verdict) {
                let _ = failures.try_send(error);
            }
            verdict.map(|_| receiver.status).map_err(|problem| (StatusCode::UNAUTHORIZED, problem))
        };
        let routes = Router::new()
            .fallback(axum::routing::post(receive))
            .layer(DefaultBodyLimit::max(LARGEST_BODY))
            .with_state(Arc::new(self));
        tokio::select! {
            served = axum::serve(listener, routes) => Ok(served?),
            Some(error) = failed.recv() => Err(error),
        }
    }

    async fn verdict(&self, headers: &HeaderMap, body: &[u8]) -> Verdict {
        let mut keys = self.keys.lock().await;
        let verdict = verify(&keys, &self.token_rules, headers, body);
        let (Err(problem), Some((client, app))) = (&verdict, &self.source) else { return verdict };
        *keys = Keys::fetch(client, app).await.map_err(|error| format!("{problem}; asking for newer keys: {error}"))?;
        verify(&keys, &self.token_rules, headers, body)
    }
}

fn print_text(uri: &Uri, headers: &HeaderMap, body: &str, verdict: &Verdict) -> anyhow::Result<()> {
    let id = headers.get("webhook-id").and_then(|id| id.to_str().ok()).unwrap_or("-");
    let verdict = match verdict.as_deref() {
        Ok([]) => "not checked".to_owned(),
        Ok(schemes) => format!("verified ({})", schemes.iter().map(|it| it.as_str()).collect::<Vec<_>>().join(", ")),
        Err(problem) => format!("REFUSED: {}", printable(problem)),
    };
    // Indented, so that no body can pass for a heading.
    let body: String = body.lines().map(|line| format!("\n  {}", printable(&line.replace('\t', "  ")))).collect();
    terminal::print(format!("{}  POST {uri}  {id}  {verdict}{body}", Utc::now().format("%TZ")))
}

fn print_json(uri: &Uri, headers: &HeaderMap, body: &str, verdict: &Verdict) -> anyhow::Result<()> {
    let headers: Map<String, Value> = headers
        .iter()
        .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()))
        .collect();
    terminal::print_json(&json!({
        "received_at": Utc::now(),
        "path": uri.to_string(),
        "verified": verdict.as_deref().unwrap_or_default(),
        "error": verdict.as_ref().err(),
        "headers": headers,
        "body": body,
    }))
}
