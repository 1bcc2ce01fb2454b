//! Answers and errors as JSON.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::HeaderValue;
use http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use serde::Serialize;
use utoipa::ToSchema;

use crate::error::{Code, Error, Result};

pub struct Reply<T>(pub Result<T>);

/// The answer to a deletion.
#[derive(Serialize, ToSchema)]
pub struct Done {}

impl From<Result<()>> for Reply<Done> {
    fn from(result: Result<()>) -> Self {
        Self(result.map(|()| Done {}))
    }
}

#[derive(Serialize, ToSchema)]
pub struct Refusal<'a> {
    #[schema(example = "timeout_seconds: must be from 1 to 60")]
    message: String,
    code: Code,
    details: Option<RefusalDetails<'a>>,
}

#[derive(Serialize, ToSchema)]
pub struct RefusalDetails<'a> {
    #[schema(example = "timeout_seconds")]
    field: &'a str,
    #[schema(example = "must be from 1 to 60")]
    cause: &'a str,
    /// Where a payload breaks its schema.
    #[serde(skip_serializing_if = "Option::is_none")]
    pointer: Option<&'a str>,
}

impl<T: Serialize> IntoResponse for Reply<T> {
    fn into_response(self) -> Response {
        self.0.map(Json).into_response()
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let details = self.field.as_deref().map(|field| RefusalDetails {
            field,
            cause: &self.problem,
            pointer: self.pointer.as_deref(),
        });
        let mut response =
            (self.code.status(), Json(Refusal { message: self.to_string(), code: self.code, details })).into_response();
        match self.code {
            Code::Unavailable => response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1")),
            Code::Unauthorized => response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")),
            _ => None,
        };
        // The server logs it, with the request's id.
        response.extensions_mut().insert(self);
        response
    }
}
