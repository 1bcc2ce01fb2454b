//! What has a route of its own under an endpoint: its secret, its headers and its figures.

use std::collections::BTreeMap;

use axum::Json;
use hookhaul_control::access::{Manage, View};
use hookhaul_control::svix::deliveries;
use hookhaul_control::{endpoints, svix};
use hookhaul_shared::error::Result;
use hookhaul_shared::input::Moment;
use hookhaul_shared::svix::Progress;
use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::extract::{Query, TheEndpoint};
use super::route::{Route, routes};
use super::wire::endpoint::{Headers, check_header_names, read_secret};
use crate::extract::Input;

pub fn routes() -> Vec<Route> {
    routes! {
        "/app/{app}/endpoint/{endpoint}/secret" => get get_secret;
        "/app/{app}/endpoint/{endpoint}/secret/rotate" => post rotate_secret;
        "/app/{app}/endpoint/{endpoint}/headers" => get get_headers, put put_headers, patch update_headers;
        "/app/{app}/endpoint/{endpoint}/stats" => get count_deliveries;
        "/app/{app}/endpoint/{endpoint}/attempt-stats" => get count_attempts;
        "/operational-webhook/endpoint/{endpoint}/secret" => get get_secret;
        "/operational-webhook/endpoint/{endpoint}/secret/rotate" => post rotate_secret;
        "/operational-webhook/endpoint/{endpoint}/headers" => get get_headers, put put_headers;
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RotationIn {
    key: Option<String>,
    grace_period_seconds: Option<i64>,
}

#[derive(Deserialize)]
struct HeadersIn {
    headers: Headers,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HeaderChanges {
    /// A null removes one.
    headers: BTreeMap<String, Option<String>>,
    delete_headers: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Period {
    since: Option<Moment>,
    until: Option<Moment>,
}

async fn get_secret(TheEndpoint(app, id): TheEndpoint<Manage>) -> Result<Json<Value>> {
    Ok(Json(json!({ "key": svix::endpoints::secret(&app, id).await? })))
}

/// Svix's own server answers 204, on which its newest libraries fail.
async fn rotate_secret(
    TheEndpoint(app, id): TheEndpoint<Manage>,
    Input(input): Input<RotationIn>,
) -> Result<Json<Value>> {
    let next = input.key.map(|given| read_secret("key", &given)).transpose()?;
    let key = svix::endpoints::rotate_secret(&app, id, next, input.grace_period_seconds.unwrap_or(86_400)).await?;
    Ok(Json(json!({ "key": key })))
}

async fn get_headers(TheEndpoint(app, id): TheEndpoint<View>) -> Result<Json<Value>> {
    let (shown, hidden): (BTreeMap<_, _>, BTreeMap<_, _>) =
        svix::endpoints::reveal_headers(&app, id).await?.into_iter().partition(|(_, value)| value.is_some());
    Ok(Json(json!({ "headers": shown, "sensitive": Vec::from_iter(hidden.keys()) })))
}

async fn put_headers(TheEndpoint(app, id): TheEndpoint<Manage>, Input(input): Input<HeadersIn>) -> Result<StatusCode> {
    let replaced = endpoints::update(&app, id, |config, _| {
        check_header_names(input.headers.keys().filter(|name| !config.secrets.headers.contains_key(*name)))?;
        config.secrets.headers = input.headers;
        Ok(())
    });
    replaced.await.map(|_| StatusCode::NO_CONTENT)
}

async fn update_headers(
    TheEndpoint(app, id): TheEndpoint<Manage>,
    Input(input): Input<HeaderChanges>,
) -> Result<StatusCode> {
    let removed = input.delete_headers.into_iter().flatten().map(|name| (name, None));
    let merged = endpoints::update(&app, id, |config, _| {
        check_header_names(input.headers.iter().filter(|(_, value)| value.is_some()).map(|(name, _)| name))?;
        for (name, value) in removed.chain(input.headers) {
            config.secrets.headers.retain(|known, _| !known.eq_ignore_ascii_case(&name));
            config.secrets.headers.extend(value.map(|value| (name, value)));
        }
        Ok(())
    });
    merged.await.map(|_| StatusCode::NO_CONTENT)
}

async fn count_deliveries(
    TheEndpoint(app, id): TheEndpoint<View>,
    Query(period): Query<Period>,
) -> Result<Json<BTreeMap<Progress, i64>>> {
    let counted = deliveries::by_progress(&app, id, period.since, period.until).await?;
    Ok(Json(Progress::ALL.iter().map(|progress| (*progress, 0)).chain(counted).collect()))
}

async fn count_attempts(TheEndpoint(app, id): TheEndpoint<View>, Query(period): Query<Period>) -> Result<Json<Value>> {
    let counts = deliveries::counts(&app, id, period.since, period.until).await?;
    let canceled = deliveries::cancelled(&counts);
    let failed = (counts.attempts - counts.good_attempts - canceled).max(0);
    Ok(Json(json!({ "success": counts.good_attempts, "fail": failed, "canceled": canceled })))
}
