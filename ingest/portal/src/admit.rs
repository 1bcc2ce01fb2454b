//! What every page behind the sign-in passes through. No handler runs without a session, nor for a form without its
//! token; a form that is sent twice acts once; and a refusal leads back to a page that says so.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use hookhaul_api::body::OTHERS;
use hookhaul_control::requests::{self, Begun};
use hookhaul_control::sessions::Session;
use hookhaul_shared::error::{Code, Error, Result};
use http::StatusCode;
use http::header::{ACCEPT, LOCATION};

use crate::entrance::{better_seat, session_at};
use crate::fields::Fields;
use crate::session_cookie::Tokens;
use crate::sign_in::{turn_away, turn_form_away};
use crate::view::layout::{Frame, own_page};
use crate::view::parts::Tone;
use crate::view::words::sentence;
use crate::visit::{FROM_FIELD, ONCE_FIELD, TOKEN_FIELD, Visit, check_form_token};

/// Room for the API's largest body once it is percent-encoded.
const MOST_FORM_BYTES: usize = 3 << 20;
const MOST_STRANGERS_BYTES: usize = 16 << 10;
const FORM_REMEMBERED_FOR: Duration = Duration::from_hours(12);

pub async fn admit(frame: Frame, request: Request, next: Next) -> Result<Response> {
    let held = Tokens::sent_in(request.headers());
    let (session, is_form) = (session_at(&frame, &held).await?, !request.method().is_safe());
    if !is_form && let Some(seat) = better_seat(&frame, &held, session.as_ref()).await? {
        return Ok(frame.redirect(&seat.address(&frame.address())));
    }
    match session {
        Some(session) if is_form => act(frame, session, request, next).await,
        Some(session) => show(frame, session, request, next).await,
        None if is_form => {
            let body = OTHERS.read((), request.into_body(), MOST_STRANGERS_BYTES).await;
            let fields = body.map(|body| Fields::read(&body.bytes)).unwrap_or_default();
            Ok(turn_form_away(&frame, &held, fields.text(FROM_FIELD)))
        }
        None => Ok(turn_away(&frame, &held)),
    }
}

async fn show(frame: Frame, session: Session, mut request: Request, next: Next) -> Result<Response> {
    let is_browsing = request.headers().get(ACCEPT).is_some_and(|kinds| kinds.as_bytes().starts_with(b"text/html"));
    let visit = Visit::new(frame.fields(), frame, session).with_notice().await?;
    request.extensions_mut().insert(visit.clone());
    let response = next.run(request).await;

    let is_gone = response.status() == StatusCode::NOT_FOUND;
    // A refused form is drawn at the address that it was sent to, where there may be no page to come back to.
    let only_takes_forms = response.status() == StatusCode::METHOD_NOT_ALLOWED && is_browsing;
    Ok(match (visit.frame.parent(), response.extensions().get::<Error>()) {
        (Some(parent), _) if only_takes_forms || is_gone && visit.notice.is_some() => {
            visit.frame.redirect(&format!("{parent}?{}", visit.fields.query()))
        }
        (_, Some(error)) if !error.is_ours() => visit.refusal_page(error),
        _ => response,
    })
}

async fn act(frame: Frame, mut session: Session, request: Request, next: Next) -> Result<Response> {
    let ((parts, body), service) = (request.into_parts(), Arc::clone(&frame.service));
    let body = OTHERS.read(session.caller.app, body, MOST_FORM_BYTES).await?;
    let fields = Fields::read(&body.bytes);
    check_form_token(&fields, &session.token)?;
    if fields.has(ONCE_FIELD) {
        // A form that is gone back to and filled in anew is another request.
        let name = [&session.token[..], &frame.path, &String::from_utf8_lossy(&body.bytes)];
        match requests::Request::new(&name, b"", FORM_REMEMBERED_FOR).begin::<String>(&service).await? {
            Begun::Repeat(location) => return Ok(Redirect::to(&location).into_response()),
            Begun::First(held) => session.caller.request = Some(held),
        }
    }
    let (held, from) = (session.caller.request, own_page(fields.text(FROM_FIELD)).map(str::to_owned));
    let visit = Visit::new(fields.without(TOKEN_FIELD).without(ONCE_FIELD).without(FROM_FIELD), frame, session);
    let mut request = Request::from_parts(parts, Body::empty());
    request.extensions_mut().insert(visit.clone());

    // A task of its own, because the second click makes the browser hang up on the first.
    let acting = tokio::spawn(async move {
        let response = next.run(request).await;
        if let Some(held) = held {
            let location = response.headers().get(LOCATION).and_then(|location| location.to_str().ok());
            let _ = held.end(&service, location.as_ref()).await;
        }
        (response, body)
    });
    let response = acting.await.map_err(Error::internal)?.0;
    match from.zip(response.extensions().get::<Error>().and_then(why_not)) {
        Some((from, words)) => visit.done_saying(Tone::Warning, words, &from).await,
        None => Ok(response),
    }
}

/// For a button that came too late, or that cannot do its work now.
fn why_not(error: &Error) -> Option<String> {
    match error.code {
        Code::NotFound => Some("Nothing was changed, because it is already gone.".to_owned()),
        Code::Conflict | Code::InvalidRequest => Some(format!("Nothing was changed. {}", sentence(&error.to_string()))),
        _ => None,
    }
}
