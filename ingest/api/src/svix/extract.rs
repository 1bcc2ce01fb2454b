//! What handlers take. An id in a path can always be a uid instead.

use axum::extract::{FromRequestParts, RawPathParams};
use hookhaul_control::access::{Access, Need, Permit};
use hookhaul_control::endpoints;
use hookhaul_control::svix::apps;
use hookhaul_control::svix::messages::{self, Message};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::parse_query;
use hookhaul_shared::model::EndpointId;
use http::request::Parts;
use serde::de::DeserializeOwned;

use crate::extract::Api;

pub struct Path(RawPathParams);

impl Path {
    pub fn find(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
    }

    pub fn get(&self, name: &str) -> &str {
        self.find(name).unwrap_or_default()
    }

    /// Without an app in the path, it is about operational webhooks.
    pub async fn open<N: Need>(&self, permit: &Permit<N>) -> Result<Access<N>> {
        match self.find("app") {
            Some(name) => apps::open(permit, name).await,
            None => apps::operational(permit).await?.ok_or_else(|| Error::not_found("endpoint")),
        }
    }
}

impl<S: Sync> FromRequestParts<S> for Path {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        RawPathParams::from_request_parts(parts, &()).await.map(Self).map_err(|_| Error::not_found("route"))
    }
}

pub struct TheApp<N>(pub Access<N>);

impl<N: Need> FromRequestParts<Api> for TheApp<N> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self> {
        let permit = Permit::from_request_parts(parts, api).await?;
        Path::from_request_parts(parts, api).await?.open(&permit).await.map(Self)
    }
}

pub struct TheEndpoint<N>(pub Access<N>, pub EndpointId);

impl<N: Need> FromRequestParts<Api> for TheEndpoint<N> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self> {
        let TheApp(app) = TheApp::from_request_parts(parts, api).await?;
        let id = endpoints::resolve(&app, Path::from_request_parts(parts, api).await?.get("endpoint")).await?;
        Ok(Self(app, id))
    }
}

pub struct TheMessage<N>(pub Access<N>, pub Message);

impl<N: Need> FromRequestParts<Api> for TheMessage<N> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self> {
        let TheApp(app) = TheApp::from_request_parts(parts, api).await?;
        let message = messages::resolve(&app, Path::from_request_parts(parts, api).await?.get("msg")).await?;
        Ok(Self(app, message))
    }
}

pub struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        parse_query(parts.uri.query().unwrap_or_default()).map(Self).map_err(|error| Error::invalid("query", error))
    }
}
