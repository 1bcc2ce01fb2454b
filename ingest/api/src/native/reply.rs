//! Answers and errors as JSON.

use crate::extract::Api;
use axum::Json;
use axum::response::{IntoResponse, Response};
use http::HeaderValue;
use http::header::{ALLOW, WWW_AUTHENTICATE};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;

use hookhaul_shared::error::{Code, Error, Result};

pub type Routes = OpenApiRouter<Api>;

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

impl<T> Reply<T> {
    pub fn of<U>(result: Result<U>, shown: impl FnOnce(U) -> T) -> Self {
        Self(result.map(shown))
    }
}

/// Gives an error its body. It stays in the response, for the server to log with the request's id.
pub async fn draw_errors(response: Response) -> Response {
    let Some(error) = response.extensions().get::<Error>() else { return response };
    let details = error.field.as_deref().map(|field| RefusalDetails {
        field,
        cause: &error.problem,
        pointer: error.pointer.as_deref(),
    });
    let mut drawn = (
        error.clone().into_response().into_parts().0,
        Json(Refusal { message: error.to_string(), code: error.code, details }),
    )
        .into_response();
    drawn.headers_mut().extend(response.headers().get(ALLOW).map(|methods| (ALLOW, methods.clone())));
    if error.code == Code::Unauthorized {
        drawn.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    drawn
}
