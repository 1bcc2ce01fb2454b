//! What handlers take. They are read in order, so a caller is checked before its body is read.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use http::header::AUTHORIZATION;
use http::request::Parts;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use hookhaul_control::Service;
use hookhaul_control::access::{Access, Caller, Need, Permit};
use hookhaul_control::{endpoints, sessions};
use hookhaul_shared::error::{Code, Error, Result};
use hookhaul_shared::input::{parse_body, parse_query};
use hookhaul_shared::model::EndpointId;
use http::HeaderMap;

use crate::body::{OTHERS, ReadBody};

pub(crate) const MOST_BODY_BYTES: usize = 1 << 20;

/// The state of the API's routers.
#[derive(Clone)]
pub struct Api(pub Arc<Service>);

pub(crate) fn bearer(headers: &HeaderMap) -> Result<&str> {
    let credentials = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let key = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, key)| key.trim());
    key.ok_or_else(|| Error::new(Code::Unauthorized, "an API key is required, as `Authorization: Bearer <key>`"))
}

/// Marks a request that came to the customers' address, where an operator's key or sign-in counts for nothing.
#[derive(Clone, Copy)]
pub struct CustomersOnly;

pub(crate) async fn caller(service: &Service, parts: &Parts) -> Result<Caller> {
    let token = bearer(&parts.headers)?;
    match parts.extensions.get() {
        Some(CustomersOnly) => sessions::ticket_holder(service, token).await,
        None => sessions::bearer(service, token).await,
    }
}

pub(crate) fn idempotency_key(headers: &HeaderMap) -> Option<String> {
    headers.get("idempotency-key").map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned())
}

pub(crate) fn traceparent(headers: &HeaderMap) -> Option<String> {
    Some(headers.get(hookhaul_shared::telemetry::traces::HEADER)?.to_str().ok()?.to_owned())
}

pub(crate) async fn read_body(headers: &HeaderMap, body: Body) -> Result<ReadBody> {
    OTHERS.read(headers.get(AUTHORIZATION), body, MOST_BODY_BYTES).await
}

impl<N: Need> FromRequestParts<Api> for Permit<N> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, Api(service): &Api) -> Result<Self> {
        let caller = caller(service, parts).await?;
        Self::new(service.clone(), Caller { request: parts.extensions.get().copied(), ..caller })
    }
}

impl<N: Need> FromRequestParts<Api> for Access<N> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self> {
        let permit = Permit::from_request_parts(parts, api).await?;
        permit.open(&Slug::from_request_parts(parts, api).await?.0).await
    }
}

async fn path_parameters(parts: &mut Parts) -> Result<RawPathParams> {
    RawPathParams::from_request_parts(parts, &()).await.map_err(|_| Error::not_found("route"))
}

/// The path's first parameter.
pub struct Slug(pub String);

impl<S: Sync> FromRequestParts<S> for Slug {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let parameters = path_parameters(parts).await?;
        Ok(Self(parameters.iter().next().map(|(_, slug)| slug.to_owned()).unwrap_or_default()))
    }
}

/// The path's last parameter. What cannot be an id names nothing.
pub struct Id<T>(pub T);

impl<S: Sync, T: FromStr<Err: std::fmt::Display>> FromRequestParts<S> for Id<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let parameters = path_parameters(parts).await?;
        let (_, id) = parameters.iter().last().unwrap_or_default();
        id.parse().map(Self).map_err(|error| Error::not_found(&format!("id: {error}")))
    }
}

/// The app, and the endpoint that the path's last parameter names by its id or its uid.
pub struct InApp<N>(pub Access<N>, pub EndpointId);

impl<N: Need> FromRequestParts<Api> for InApp<N> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self> {
        let app = Access::from_request_parts(parts, api).await?;
        let Id(name) = Id::<String>::from_request_parts(parts, api).await?;
        let id = endpoints::resolve(&app, &name).await?;
        Ok(Self(app, id))
    }
}

pub struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        parse_query(parts.uri.query().unwrap_or_default()).map(Self)
    }
}

/// A JSON body, whatever its content type says.
pub struct Input<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Input<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let (parts, body) = request.into_parts();
        parse_body(&read_body(&parts.headers, body).await?.bytes).map(Self)
    }
}

/// A body that may be what a read gave.
pub trait ReadsBack: DeserializeOwned {
    fn is_read_only(field: &str) -> bool;
}

/// The JSON body of a `PUT`, less the fields that can only be read.
pub struct Whole<T>(pub T);

impl<S: Sync, T: ReadsBack> FromRequest<S> for Whole<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let Input(mut fields) = Input::<BTreeMap<String, Box<RawValue>>>::from_request(request, state).await?;
        fields.retain(|field, _| !T::is_read_only(field));
        parse_body(&serde_json::to_vec(&fields).map_err(Error::internal)?).map(Self)
    }
}

/// A body may name the app too, as some clients' do, but not another one than its path.
pub(crate) fn check_same_app(named: Option<&str>, slug: &str) -> Result<()> {
    match named {
        Some(named) if named != slug => {
            Err(Error::invalid("app_slug", format!("must be `{slug}`, which the path names")))
        }
        _ => Ok(()),
    }
}
