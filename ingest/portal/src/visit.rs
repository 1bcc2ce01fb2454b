//! One request of someone who is signed in.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::response::Response;
use hookhaul_api::extract::Slug;
use hookhaul_control::access::{Access, Caller, HeldRequest, Need, OpenApp, Permit, View};
use hookhaul_control::apps;
use hookhaul_control::requests::{Begun, Request};
use hookhaul_control::sessions::Session;
use hookhaul_shared::error::{Code, Error, Result};
use hookhaul_shared::model::App;
use hookhaul_shared::sealing::random_bytes;
use http::request::Parts;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::fields::Fields;
use crate::view::layout::Frame;
use crate::view::parts::Tone;
use crate::view::words::Done;

pub const TOKEN_FIELD: &str = "csrf";
/// Drawn for each form, so that sending it twice can be told from filling it in twice.
pub const ONCE_FIELD: &str = "once";
/// The page that a form is on.
pub const FROM_FIELD: &str = "from_page";
const SHOWN_FOR: Duration = Duration::from_mins(5);

pub fn random_name() -> String {
    hex::encode(random_bytes::<12>())
}

#[derive(Clone)]
pub struct Visit {
    pub frame: Frame,
    pub session: Arc<Session>,
    /// The form that was posted, or else the query.
    pub fields: Fields,
    /// What the last form had to say.
    pub notice: Option<(Tone, String)>,
    /// As the session has them, unless this is a rehearsal.
    caller: Caller,
}

/// Only a page made for this session can know it.
pub fn form_token(session_token: &str) -> String {
    hex::encode(Sha256::new().chain_update("form:").chain_update(session_token).finalize())
}

pub fn check_form_token(fields: &Fields, session_token: &str) -> Result<()> {
    // Hashes are compared, so that the time it takes says nothing of the token.
    if Sha256::digest(fields.text(TOKEN_FIELD)) != Sha256::digest(form_token(session_token)) {
        return Err(Error::new(Code::Forbidden, "the form is out of date; go back, reload it and try again"));
    }
    Ok(())
}

impl Visit {
    pub fn new(fields: Fields, mut frame: Frame, session: Session) -> Self {
        frame.theme = session.theme;
        Self { frame, caller: session.caller.clone(), session: Arc::new(session), fields, notice: None }
    }

    pub fn may<N: Need>(&self) -> bool {
        self.caller.may::<N>()
    }

    pub fn permit<N: Need>(&self) -> Result<Permit<N>> {
        Permit::new(self.frame.service.clone(), self.caller.clone())
    }

    /// The same visit with other fields, whose changes are checked and never made.
    pub fn rehearsing(&self, fields: Fields) -> Self {
        Self { fields, caller: Caller { request: Some(HeldRequest::REHEARSAL), ..self.caller.clone() }, ..self.clone() }
    }

    /// Ends a change: the next page says what was done, and reloading it does nothing twice.
    pub fn done(&self, done: Done, path: &str) -> Response {
        self.frame.redirect(&format!("{path}?done={done}"))
    }

    /// The same, in words that depend on what happened.
    pub async fn done_saying(&self, tone: Tone, words: String, address: &str) -> Result<Response> {
        let (path, query) = address.split_once('?').unwrap_or((address, ""));
        let query = Fields::read(query.as_bytes()).lasting().with("notice", Some(self.keep(&(tone, words), "").await?));
        Ok(self.frame.redirect(&format!("{path}?{}", query.query())))
    }

    pub async fn with_notice(mut self) -> Result<Self> {
        if self.fields.has("notice") {
            self.notice = self.showing("", self.fields.text("notice")).answer(&self.frame.service).await?;
        } else if let Ok(Some(done)) = self.fields.optional::<Done>("done") {
            self.notice = Some((Tone::Good, done.words().to_owned()));
        }
        Ok(self)
    }

    /// Ends a change that has a result to show, such as a new key. The address names the result, and does not hold it.
    pub async fn done_showing(&self, result: &impl Serialize, path: &str) -> Result<Response> {
        Ok(self.frame.redirect(&format!("{path}?shown={}", self.keep(result, path).await?)))
    }

    async fn keep(&self, result: &impl Serialize, path: &str) -> Result<String> {
        let name = random_name();
        if let Begun::<()>::First(held) = self.showing(path, &name).begin(&self.frame.service).await? {
            held.end(&self.frame.service, Some(result)).await?;
        }
        Ok(name)
    }

    pub async fn shown<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        match self.fields.text("shown") {
            "" => Ok(None),
            name => self.showing(&self.frame.path, name).answer(&self.frame.service).await,
        }
    }

    fn showing(&self, path: &str, name: &str) -> Request {
        Request::new(&[&self.session.token, "shown", path, name], b"", SHOWN_FOR)
    }
}

impl<S: Sync> FromRequestParts<S> for Visit {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        parts.extensions.remove().ok_or_else(|| Error::internal("a page is routed outside `admit`"))
    }
}

/// A visit to a page of one app.
#[derive(Clone)]
pub struct AppVisit {
    visit: Visit,
    pub open: OpenApp,
    pub app: App,
}

impl AppVisit {
    pub fn access<N: Need>(&self) -> Result<Access<N>> {
        self.open.access()
    }

    pub fn rehearsing(&self, fields: Fields) -> Self {
        let mut rehearsal = Self { visit: self.visit.rehearsing(fields), ..self.clone() };
        rehearsal.open.caller = rehearsal.visit.caller.clone();
        rehearsal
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
