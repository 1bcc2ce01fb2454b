//! Lets pages at the origins in `CORS_ORIGINS` call the API. They send a link's ticket, and never a cookie.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use hookhaul_shared::settings::Settings;
use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_HEADERS, ORIGIN, VARY,
};
use http::{HeaderValue, Method, StatusCode};

pub fn for_browsers(routes: Router, settings: &Arc<Settings>) -> Router {
    if settings.cors_origins.is_empty() { routes } else { routes.layer(from_fn_with_state(settings.clone(), allow)) }
}

async fn allow(State(settings): State<Arc<Settings>>, request: Request, next: Next) -> Response {
    let is_listed = |origin: &&HeaderValue| {
        settings.cors_origins.iter().any(|listed| listed == "*" || listed.as_bytes() == origin.as_bytes())
    };
    let origin = request.headers().get(ORIGIN).filter(is_listed).cloned();
    let mut response = match origin {
        Some(_) if request.method() == Method::OPTIONS => preflight(&request),
        _ => next.run(request).await,
    };
    let headers = response.headers_mut();
    headers.append(VARY, HeaderValue::from_static("origin"));
    if let Some(origin) = origin {
        headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        headers.insert(ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("retry-after, x-request-id"));
    }
    response
}

fn preflight(request: &Request) -> Response {
    let asked = request.headers().get(ACCESS_CONTROL_REQUEST_HEADERS).cloned();
    let headers = [
        (ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST, PUT, PATCH, DELETE")),
        (
            ACCESS_CONTROL_ALLOW_HEADERS,
            asked.unwrap_or(HeaderValue::from_static("authorization, content-type, idempotency-key")),
        ),
        (ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("7200")),
    ];
    (StatusCode::NO_CONTENT, headers).into_response()
}
