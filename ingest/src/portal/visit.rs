//! One request of someone who is signed in. No handler runs without a session, nor for a form without its token.

use std::ops::Deref;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequestParts, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use http::request::Parts;
use sha2::{Digest, Sha256};

use super::fields::Fields;
use super::sign_in::token_in;
use super::view::layout::Frame;
use super::view::words::Done;
use crate::access::{Access, Need, OpenApp, Permit, View};
use crate::api::body::read_body;
use crate::api::extract::Slug;
use crate::error::{Code, Error, Result};
use crate::ops::apps::{self, App};
use crate::ops::sessions::{self, Session};
use crate::service::Service;

pub const TOKEN_FIELD: &str = "csrf";
/// Room for the API's largest body once it is percent-encoded.
const MOST_FORM_BYTES: usize = 3 << 20;

#[derive(Clone)]
pub struct Visit {
    pub frame: Frame,
    pub session: Arc<Session>,
    /// The form that was posted, or else the query.
    pub fields: Fields,
}

pub async fn admit(State(service): State<Arc<Service>>, request: Request, next: Next) -> Result<Response> {
    let (mut parts, body) = request.into_parts();
    let session = match token_in(&parts.headers) {
        Some(token) => sessions::find(&service, &token).await?,
        None => None,
    };
    let session = session.ok_or_else(|| Error::new(Code::Unauthorized, "your link or your sign-in has ended"))?;
    let fields = if parts.method.is_safe() {
        Fields::read(parts.uri.query().unwrap_or_default().as_bytes())
    } else {
        let fields = Fields::read(&read_body(&service, body, MOST_FORM_BYTES).await?.bytes);
        // Hashes are compared, so that the time it takes says nothing of the token.
        if Sha256::digest(fields.text(TOKEN_FIELD)) != Sha256::digest(form_token(&session)) {
            return Err(Error::new(Code::Forbidden, "the form is out of date; go back, reload it and try again"));
        }
        fields.without(TOKEN_FIELD)
    };
    let frame = Frame::new(service, &parts.uri);
    parts.extensions.insert(Visit { frame, session: Arc::new(session), fields });
    Ok(next.run(Request::from_parts(parts, Body::empty())).await)
}

/// Only a page made for this session can know it.
pub fn form_token(session: &Session) -> String {
    hex::encode(Sha256::new().chain_update("form:").chain_update(&session.token).finalize())
}

impl Visit {
    pub fn may<N: Need>(&self) -> bool {
        self.session.caller.may::<N>()
    }

    pub fn permit<N: Need>(&self) -> Result<Permit<N>> {
        Permit::new(self.frame.service.clone(), self.session.caller)
    }

    /// Ends a change: the next page says what was done, and reloading it does nothing twice.
    pub fn done(&self, done: Done, path: &str) -> Response {
        self.frame.redirect(&format!("{path}?done={done}"))
    }
}

impl<S: Sync> FromRequestParts<S> for Visit {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        parts.extensions.remove().ok_or_else(|| Error::internal("a page is routed outside `admit`"))
    }
}

/// A visit to a page of one app.
pub struct AppVisit {
    visit: Visit,
    pub open: OpenApp,
    pub app: App,
}

impl AppVisit {
    pub fn access<N: Need>(&self) -> Result<Access<N>> {
        self.open.access()
    }

    /// The address of one of the app's pages; `rest` is empty or starts with a slash.
    pub fn to(&self, rest: impl std::fmt::Display) -> String {
        format!("apps/{}{rest}", self.open.slug)
    }
}

impl<S: Sync> FromRequestParts<S> for AppVisit {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let visit = Visit::from_request_parts(parts, state).await?;
        let open = visit.permit::<View>()?.open(&Slug::from_request_parts(parts, state).await?.0).await?;
        Ok(Self { visit, app: apps::get(&open).await?, open: open.clone() })
    }
}

impl Deref for AppVisit {
    type Target = Visit;

    fn deref(&self) -> &Visit {
        &self.visit
    }
}
