//! `Idempotency-Key` on any `POST`: a repeat gets the first answer. Triggers keep their keys with their events instead.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use hookhaul_control::Service;
use hookhaul_control::requests::{self, Begun};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::check_idempotency_key;
use http::header::CONTENT_TYPE;
use http::{Method, StatusCode};
use serde::{Deserialize, Serialize};

use crate::extract::{Api, bearer, caller, idempotency_key, read_body};

/// What makes a request a repeat, and for how long.
struct Terms {
    kept_for: Duration,
    compares_bodies: bool,
}

#[derive(Serialize, Deserialize)]
struct Answer {
    status: u16,
    json: String,
}

pub async fn act_once(State(Api(service)): State<Api>, request: Request, next: Next) -> Result<Response> {
    act(service, Terms { kept_for: Duration::from_hours(24), compares_bodies: true }, request, next).await
}

/// As Svix does.
pub async fn act_once_whatever_the_body(
    State(Api(service)): State<Api>,
    request: Request,
    next: Next,
) -> Result<Response> {
    act(service, Terms { kept_for: Duration::from_hours(12), compares_bodies: false }, request, next).await
}

async fn act(service: Arc<Service>, terms: Terms, request: Request, next: Next) -> Result<Response> {
    let Some(key) = idempotency_key(request.headers()).filter(|_| request.method() == Method::POST) else {
        return Ok(next.run(request).await);
    };
    let (mut parts, body) = request.into_parts();
    let api_key = bearer(&parts.headers)?;
    caller(&service, &parts).await?;
    check_idempotency_key(Some(&key))?;
    let body = read_body(&parts.headers, body).await?.bytes;
    let (target, content) = match parts.uri.path_and_query().filter(|_| !terms.compares_bodies) {
        Some(with_query) => (with_query.as_str(), &b""[..]),
        None => (parts.uri.path(), &body[..]),
    };
    let held = match requests::Request::new(&[api_key, target, &key], content, terms.kept_for).begin(&service).await? {
        Begun::Repeat(answer) => return Ok(Answer::into_response(answer)),
        Begun::First(held) => held,
    };
    parts.extensions.insert(held);

    // A task of its own, so that it ends well even if the caller hangs up.
    let acting = tokio::spawn(async move {
        let response = next.run(Request::from_parts(parts, body.into())).await;
        if !response.status().is_success() {
            return held.end(&service, None::<&Answer>).await.map(|()| response);
        }
        let (parts, body) = response.into_parts();
        let body = to_bytes(body, usize::MAX).await.map_err(Error::internal)?;
        let answer = Answer { status: parts.status.as_u16(), json: String::from_utf8_lossy(&body).into_owned() };
        // It is done, so the caller is told so even if the answer cannot be kept.
        let _ = held.end(&service, Some(&answer)).await;
        Ok(Response::from_parts(parts, Body::from(body)))
    });
    acting.await.map_err(Error::internal)?
}

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or_default();
        (status, [(CONTENT_TYPE, "application/json")], self.json).into_response()
    }
}
