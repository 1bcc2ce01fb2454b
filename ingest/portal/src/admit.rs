//! What every page behind the sign-in passes through. No handler runs without a session, nor for a form without its
//! token, and a form that is sent twice acts once.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use hookhaul_api::body::OTHERS;
use hookhaul_control::requests::{self, Begun};
use hookhaul_control::{Service, sessions};
use hookhaul_shared::error::{Code, Error, Result};
use http::header::LOCATION;
use sha2::{Digest, Sha256};

use crate::fields::Fields;
use crate::session_cookie::token_in;
use crate::view::layout::Frame;
use crate::visit::{ONCE_FIELD, TOKEN_FIELD, Visit, form_token};

/// Room for the API's largest body once it is percent-encoded.
const MOST_FORM_BYTES: usize = 3 << 20;
const FORM_REMEMBERED_FOR: Duration = Duration::from_hours(12);

pub async fn admit(State(service): State<Arc<Service>>, request: Request, next: Next) -> Result<Response> {
    let (parts, body) = request.into_parts();
    let session = match token_in(&parts.headers) {
        Some(token) => sessions::find(&service, &token).await?,
        None => None,
    };
    let mut session = session.ok_or_else(|| Error::new(Code::Unauthorized, "your link or your sign-in has ended"))?;
    let (frame, is_form) = (Frame::new(service.clone(), &parts.uri), !parts.method.is_safe());
    let query = Fields::read(parts.uri.query().unwrap_or_default().as_bytes());
    let mut request = Request::from_parts(parts, Body::empty());
    if !is_form {
        request.extensions_mut().insert(Visit { frame, session: Arc::new(session), fields: query });
        return Ok(next.run(request).await);
    }

    let body = OTHERS.read(session.caller.app, body, MOST_FORM_BYTES).await?;
    let fields = Fields::read(&body.bytes);
    // Hashes are compared, so that the time it takes says nothing of the token.
    if Sha256::digest(fields.text(TOKEN_FIELD)) != Sha256::digest(form_token(&session)) {
        return Err(Error::new(Code::Forbidden, "the form is out of date; go back, reload it and try again"));
    }
    if fields.has(ONCE_FIELD) {
        // A form that is gone back to and filled in anew is another request.
        let name = [&session.token[..], &frame.path, &String::from_utf8_lossy(&body.bytes)];
        match requests::Request::new(&name, b"", FORM_REMEMBERED_FOR).begin::<String>(&service).await? {
            Begun::Repeat(location) => return Ok(Redirect::to(&location).into_response()),
            Begun::First(held) => session.caller.request = Some(held),
        }
    }
    let (held, fields) = (session.caller.request, fields.without(TOKEN_FIELD).without(ONCE_FIELD));
    request.extensions_mut().insert(Visit { frame, session: Arc::new(session), fields });

    // A task of its own, because the second click makes the browser hang up on the first.
    let acting = tokio::spawn(async move {
        let response = next.run(request).await;
        if let Some(held) = held {
            let location = response.headers().get(LOCATION).and_then(|location| location.to_str().ok());
            let _ = held.end(&service, location.as_ref()).await;
        }
        (response, body)
    });
    Ok(acting.await.map_err(Error::internal)?.0)
}
