//! Why a request was refused, in a form that the API, the portal and AMQP intake can each show.

use std::fmt::{self, Display};
use std::time::Duration;

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::RETRY_AFTER;

use crate::keywords;
use crate::sealing::UnsealError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

keywords! {
    Code {
        InvalidRequest = "invalid_request",
        Unauthorized = "unauthorized",
        Forbidden = "forbidden",
        NotFound = "not_found",
        MethodNotAllowed = "method_not_allowed",
        Conflict = "conflict",
        PayloadTooLarge = "payload_too_large",
        QuotaExceeded = "quota_exceeded",
        Unavailable = "unavailable",
        Internal = "internal",
    }
}

impl Code {
    pub fn status(self) -> StatusCode {
        match self {
            Self::InvalidRequest => StatusCode::BAD_REQUEST,
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::Forbidden => StatusCode::FORBIDDEN,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Self::Conflict => StatusCode::CONFLICT,
            Self::PayloadTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::QuotaExceeded => StatusCode::TOO_MANY_REQUESTS,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Self::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Error {
    pub code: Code,
    /// What is wrong, without the field's name.
    pub problem: String,
    pub field: Option<String>,
    /// Where in a payload, as a JSON pointer.
    pub pointer: Option<String>,
    /// For the log alone.
    pub cause: Option<String>,
    /// In seconds.
    pub retry_after: Option<u32>,
}

impl Error {
    pub fn new(code: Code, problem: impl Display) -> Self {
        Self { code, problem: problem.to_string(), field: None, pointer: None, cause: None, retry_after: None }
    }

    pub fn invalid(field: impl Display, problem: impl Display) -> Self {
        Self::new(Code::InvalidRequest, problem).of_field(field)
    }

    pub fn not_found(what: &str) -> Self {
        Self::new(Code::NotFound, format!("no such {what}"))
    }

    pub fn no_app(slug: &str) -> Self {
        Self::not_found(&format!("app: `{slug}`"))
    }

    pub fn conflict(problem: impl Display) -> Self {
        Self::new(Code::Conflict, problem)
    }

    /// For what the release before would mishandle, while it may still be running.
    pub fn needs_finish(field: impl Display) -> Self {
        let problem =
            "can be used once the upgrade is complete: stop the release before, and run `hookhaul migrate --finish`";
        Self::conflict(problem).of_field(field)
    }

    pub fn unavailable(problem: impl Display) -> Self {
        Self { retry_after: Some(1), ..Self::new(Code::Unavailable, problem) }
    }

    pub fn over_quota(problem: impl Display, wait: Duration) -> Self {
        Self { retry_after: Some(wait.as_secs_f64().ceil() as u32), ..Self::new(Code::QuotaExceeded, problem) }
    }

    pub fn internal(cause: impl Display) -> Self {
        Self {
            cause: Some(format!("{cause:#}")),
            ..Self::new(Code::Internal, "something went wrong on our side; see the log")
        }
    }

    /// Names the field, or the one that holds the field already named.
    pub fn of_field(self, field: impl Display) -> Self {
        let field = self.field.map_or_else(|| field.to_string(), |inner| format!("{field}.{inner}"));
        Self { field: Some(field), ..self }
    }

    /// Whether the same request may succeed later.
    pub fn is_ours(&self) -> bool {
        self.code.status().is_server_error()
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.field {
            Some(field) => write!(formatter, "{field}: {}", self.problem),
            None => formatter.write_str(&self.problem),
        }
    }
}

impl std::error::Error for Error {}

/// Only the head. Each front end finds the error in the response, and draws it in its own way.
impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let retry_after = self.retry_after.map(|seconds| [(RETRY_AFTER, seconds)]);
        (self.code.status(), retry_after, axum::Extension(self), ()).into_response()
    }
}

impl From<UnsealError> for Error {
    fn from(error: UnsealError) -> Self {
        Self::internal(error)
    }
}
