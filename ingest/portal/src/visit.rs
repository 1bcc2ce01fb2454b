//! One request of someone who is signed in.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::response::Response;
use hookhaul_api::extract::Slug;
use hookhaul_control::access::{Access, Need, OpenApp, Permit, View};
use hookhaul_control::apps;
use hookhaul_control::requests::{Begun, Request};
use hookhaul_control::sessions::Session;
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::App;
use hookhaul_shared::sealing::random_bytes;
use http::request::Parts;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::fields::Fields;
use crate::view::layout::Frame;
use crate::view::words::Done;

pub const TOKEN_FIELD: &str = "csrf";
/// Drawn for each form, so that sending it twice can be told from filling it in twice.
pub const ONCE_FIELD: &str = "once";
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
        Permit::new(self.frame.service.clone(), self.session.caller.clone())
    }

    /// Ends a change: the next page says what was done, and reloading it does nothing twice.
    pub fn done(&self, done: Done, path: &str) -> Response {
        self.frame.redirect(&format!("{path}?done={done}"))
    }

    /// Ends a change that has a result to show, such as a new key. The address names the result, and does not hold it.
    pub async fn done_showing(&self, result: &impl Serialize, path: &str) -> Result<Response> {
        let name = random_name();
        if let Begun::<()>::First(held) = self.showing(path, &name).begin(&self.frame.service).await? {
            held.end(&self.frame.service, Some(result)).await?;
        }
        Ok(self.frame.redirect(&format!("{path}?shown={name}")))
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
