//! `Idempotency-Key` on any `POST`: a repeat gets the first answer. Triggers keep their keys with their events instead.

use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use hookhaul_control::requests::{self, Begun};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::check_idempotency_key;
use http::header::CONTENT_TYPE;
use http::{Method, StatusCode};
use serde::{Deserialize, Serialize};

use crate::extract::{Api, bearer, caller, idempotency_key, read_body};

const KEPT_FOR: Duration = Duration::from_hours(24);

#[derive(Serialize, Deserialize)]
struct Answer {
    status: u16,
    json: String,
}

pub async fn act_once(State(Api(service)): State<Api>, request: Request, next: Next) -> Result<Response> {
    let Some(key) = idempotency_key(request.headers()).filter(|_| request.method() == Method::POST) else {
        return Ok(next.run(request).await);
    };
    let (mut parts, body) = request.into_parts();
    let api_key = bearer(&parts.headers)?;
    caller(&service, &parts).await?;
    check_idempotency_key(Some(&key))?;
    let body = read_body(&parts.headers, body).await?.bytes;
    let held = match requests::Request::new(&[api_key, parts.uri.path(), &key], &body, KEPT_FOR).begin(&service).await?
    {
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
