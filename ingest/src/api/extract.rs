//! What handlers take. They are read in order, so a caller is checked before its body is read.

use std::str::FromStr;
use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use http::header::AUTHORIZATION;
use http::request::Parts;
use serde::de::DeserializeOwned;

use super::body::read_body;
use crate::access::{Access, Need, Permit, authenticate, hash_key};
use crate::error::{Code, Error, Result};
use crate::input::{parse_body, parse_query};
use crate::service::Service;

const MOST_BODY_BYTES: usize = 1 << 20;

impl<N: Need> FromRequestParts<Arc<Service>> for Permit<N> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self> {
        let credentials = parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let (_, key) = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).ok_or_else(|| {
            Error::new(Code::Unauthorized, "an API key is required, as `Authorization: Bearer <key>`")
        })?;
        Self::new(service.clone(), authenticate(service, hash_key(key.trim())).await?)
    }
}

impl<N: Need> FromRequestParts<Arc<Service>> for Access<N> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self> {
        let permit = Permit::from_request_parts(parts, service).await?;
        permit.open(&Slug::from_request_parts(parts, service).await?.0).await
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

pub struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        parse_query(parts.uri.query().unwrap_or_default()).map(Self)
    }
}

/// A JSON body, whatever its content type says.
pub struct Input<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Arc<Service>> for Input<T> {
    type Rejection = Error;

    async fn from_request(request: Request, service: &Arc<Service>) -> Result<Self> {
        parse_body(&read_body(service, request.into_body(), MOST_BODY_BYTES).await?.bytes).map(Self)
    }
}
