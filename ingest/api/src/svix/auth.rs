//! Links to the portal. A link's ticket is also the token that Svix's callers expect.

use axum::Json;
use hookhaul_control::access::{Administer, Permit, View};
use hookhaul_control::svix::links::{self, Grant};
use hookhaul_shared::error::Result;
use hookhaul_shared::input::check_range;
use http::{HeaderMap, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::apps::create_if_absent;
use super::extract::{Path, TheApp};
use super::route::{Route, routes};
use super::wire::app::AppIn;
use crate::extract::{Input, bearer};

const A_WEEK: i64 = 604_800;

pub fn routes() -> Vec<Route> {
    routes! {
        "/auth/app-portal-access/{app}" => post create_link;
        "/auth/dashboard-access/{app}" => post create_link;
        "/auth/app/{app}/expire-all" => post expire_links;
        "/auth/logout" => post log_out;
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LinkIn {
    application: Option<AppIn>,
    expiry: Option<i64>,
    read_only: Option<bool>,
    capabilities: Option<Vec<String>>,
    session_id: Option<String>,
    feature_flags: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Expiry {
    expiry: Option<i64>,
    session_ids: Option<Vec<String>>,
}

async fn create_link(permit: Permit<Administer>, path: Path, Input(input): Input<LinkIn>) -> Result<Json<Value>> {
    let may_manage = input.capabilities.is_none_or(|given| given.iter().any(|it| it == "ManageEndpoint"));
    let grant = Grant {
        seconds: check_range("expiry", input.expiry.unwrap_or(A_WEEK), 3600..=A_WEEK)?,
        read_only: input.read_only == Some(true) || !may_manage,
        session_id: input.session_id,
        feature_flags: input.feature_flags.unwrap_or_default(),
    };
    let app = match path.open(&permit).await {
        Ok(app) => app,
        Err(failure) => {
            create_if_absent(&permit, path.get("app"), input.application, failure).await?;
            path.open(&permit).await?
        }
    };
    let link = links::create(&app, grant).await?;
    Ok(Json(json!({ "url": link.url, "token": link.ticket })))
}

async fn expire_links(TheApp(app): TheApp<Administer>, Input(input): Input<Expiry>) -> Result<StatusCode> {
    let session_ids = input.session_ids.filter(|ids| !ids.is_empty());
    links::expire(&app, input.expiry.unwrap_or(0), session_ids).await.map(|()| StatusCode::NO_CONTENT)
}

async fn log_out(permit: Permit<View>, headers: HeaderMap) -> Result<StatusCode> {
    links::log_out(&permit, bearer(&headers)?).await.map(|()| StatusCode::NO_CONTENT)
}
