//! Our errors as Svix's libraries read them: `{code, detail}`, or for a 422 a list of what is wrong where.

use axum::Json;
use axum::response::{IntoResponse, Response};
use hookhaul_shared::error::{Code, Error};
use http::header::{CONTENT_LENGTH, RETRY_AFTER};
use http::{HeaderValue, Method, StatusCode, Uri};
use serde_json::{Value, json};

/// Refusals that Svix has a name for, by the field that ours are about.
const NAMED: [(Code, &str, StatusCode, &str); 7] = [
    (Code::InvalidRequest, "query", StatusCode::BAD_REQUEST, "generic_error"),
    (Code::InvalidRequest, "range", StatusCode::BAD_REQUEST, "invalid_range"),
    (Code::InvalidRequest, "example", StatusCode::BAD_REQUEST, "invalid_scheme"),
    (Code::Conflict, "payload", StatusCode::BAD_REQUEST, "missing_payload"),
    (Code::Conflict, "grace_period_seconds", StatusCode::BAD_REQUEST, "limit_reached"),
    (Code::Conflict, "name", StatusCode::CONFLICT, "event_type_exists"),
    (Code::NotFound, "route", StatusCode::NOT_IMPLEMENTED, "not_implemented"),
];

/// Our names of fields, where Svix's is more than the same in camel case.
const RENAMED: [(&str, &str); 7] = [
    ("event_name", "eventType"),
    ("subscriptions", "eventTypes"),
    ("rate_limit_config", "throttleRate"),
    ("endpoint_defaults", "throttleRate"),
    ("schema", "schemas"),
    ("group", "groupName"),
    ("content_type", "transformationsParams"),
];

/// Parts of a path that belong to Svix's hosted products. Any other unknown path is simply not found.
const NOT_SERVED: [&str; 31] = [
    "alert-email",
    "auto-config",
    "autoconfig",
    "broadcast",
    "ca",
    "cancel-msgs",
    "connector",
    "count",
    "create-message-token",
    "destination",
    "environment",
    "events",
    "export",
    "inbound",
    "ingest",
    "integration",
    "management",
    "mcp-token",
    "mtls",
    "oauth",
    "polling-endpoint",
    "raw",
    "retry-schedule",
    "simulate",
    "source",
    "stats",
    "stream",
    "stream-logout",
    "stream-portal-access",
    "token",
    "whoami",
];

pub async fn not_served(method: Method, uri: Uri) -> Error {
    let error = Error::new(Code::NotFound, format!("Hookhaul does not serve {method} {}", uri.path()));
    let is_svixs = uri.path().split('/').any(|part| NOT_SERVED.contains(&part));
    if is_svixs { error.of_field("route") } else { error }
}

pub async fn wrong_method(method: Method, uri: Uri) -> Error {
    Error::new(Code::MethodNotAllowed, format!("Hookhaul does not serve {method} {}", uri.path()))
}

/// Gives an error its body. It stays in the response, for the server to log with the request's id.
pub async fn draw(response: Response) -> Response {
    let Some((status, body)) = response.extensions().get().map(describe) else { return response };
    let (mut parts, _) = response.into_parts();
    parts.headers.remove(CONTENT_LENGTH);
    if matches!(status, StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS) {
        parts.headers.entry(RETRY_AFTER).or_insert(HeaderValue::from_static("1"));
    }
    parts.status = status;
    (parts, Json(body)).into_response()
}

fn describe(error: &Error) -> (StatusCode, Value) {
    let field = error.field.as_deref().unwrap_or_default();
    if let Some((.., status, name)) = NAMED.iter().find(|(code, about, ..)| (*code, *about) == (error.code, field)) {
        return (*status, json!({ "code": name, "detail": error.problem }));
    }
    let name = match error.code {
        Code::InvalidRequest => {
            return (StatusCode::UNPROCESSABLE_ENTITY, json!({ "detail": [breach(field, &error.problem)] }));
        }
        Code::Unauthorized => "authentication_failed",
        Code::Forbidden => "insufficient access",
        code => code.as_str(),
    };
    (error.code.status(), json!({ "code": name, "detail": error.to_string() }))
}

fn breach(field: &str, problem: &str) -> Value {
    let (place, field) = match field.split_once('.') {
        Some((place @ ("query" | "path"), field)) => (place, field),
        Some(("transformation", field)) => ("body", field),
        _ => ("body", field),
    };
    let (first, rest) = field.split_at(field.find(['.', '[']).unwrap_or(field.len()));
    let location = match RENAMED.iter().find(|(ours, _)| *ours == first) {
        _ if matches!(first, "" | "body") => vec![place.to_owned()],
        Some((_, theirs)) => vec![place.to_owned(), (*theirs).to_owned()],
        None => {
            let inner = rest.split(['.', '[', ']']).filter(|part| !part.is_empty()).map(str::to_owned);
            [place.to_owned(), if place == "body" { camel_case(first) } else { first.to_owned() }]
                .into_iter()
                .chain(inner)
                .collect()
        }
    };
    let kind = match field {
        "body" if problem.starts_with("is not") => "value_error.jsondecode",
        "application.uid" if problem.starts_with("is required") => "application_uid_missing",
        "application.uid" if problem.ends_with("which the path names") => "application_uid_mismatch",
        _ => "value_error",
    };
    json!({ "loc": location, "msg": problem, "type": kind })
}

fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |name, word| match word.split_at_checked(1) {
        Some((initial, rest)) => name + &initial.to_ascii_uppercase() + rest,
        None => name + word,
    })
}
