use axum::Json;
use hookhaul_control::access::{Administer, Own, Permit, Read, View};
use hookhaul_control::svix::apps::{self, AppFilter};
use hookhaul_shared::error::{Code, Error, Result};
use http::StatusCode;
use serde::Deserialize;
use serde_json::Value;

use super::extract::{Path, Query, TheApp};
use super::page::{Order, Page, Paging};
use super::route::{Route, routes};
use super::wire::app::{AppIn, id_of, shown};
use crate::extract::Input;

pub fn routes() -> Vec<Route> {
    routes! {
        "/app" => get list_apps, post create_app;
        "/app/{app}" => get get_app, put put_app, patch update_app, delete delete_app;
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Options {
    exclude_apps_with_no_endpoints: bool,
    exclude_apps_with_disabled_endpoints: bool,
    get_if_exists: bool,
}

async fn list_apps(
    permit: Permit<Read>,
    Query(options): Query<Options>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<Value>>> {
    let filter = AppFilter {
        needs_endpoint: options.exclude_apps_with_no_endpoints,
        needs_active_endpoint: options.exclude_apps_with_disabled_endpoints,
    };
    let leaf = paging.leaf(Order::Ascending)?;
    Ok(leaf.page(apps::list(&permit, &filter, leaf.window).await?, id_of).shown(shown))
}

async fn create_app(
    permit: Permit<Own>,
    Query(options): Query<Options>,
    Input(input): Input<AppIn>,
) -> Result<(StatusCode, Json<Value>)> {
    let uid = input.uid.clone().flatten().filter(|_| options.get_if_exists);
    match (apps::create(&permit, |config| input.replace(config)).await, uid) {
        (Err(error), Some(uid)) if error.code == Code::Conflict => {
            let existing = apps::open(&permit, &uid).await?;
            Ok((StatusCode::OK, Json(shown(hookhaul_control::apps::get(&existing).await?))))
        }
        (created, _) => Ok((StatusCode::CREATED, Json(shown(created?)))),
    }
}

async fn get_app(TheApp(app): TheApp<View>) -> Result<Json<Value>> {
    Ok(Json(shown(hookhaul_control::apps::get(&app).await?)))
}

/// One that is made here has the body's uid, not the path's.
async fn put_app(
    permit: Permit<Administer>,
    path: Path,
    Input(input): Input<AppIn>,
) -> Result<(StatusCode, Json<Value>)> {
    match path.open(&permit).await {
        Err(error) if error.code == Code::NotFound && permit.caller.may::<Own>() => {
            let owner = Permit::new(permit.service, permit.caller)?;
            Ok((StatusCode::CREATED, Json(shown(apps::create(&owner, |config| input.replace(config)).await?))))
        }
        app => Ok((StatusCode::OK, Json(shown(apps::update(&app?, |config| input.replace(config)).await?)))),
    }
}

async fn update_app(TheApp(app): TheApp<Administer>, Input(input): Input<AppIn>) -> Result<Json<Value>> {
    Ok(Json(shown(apps::update(&app, |config| input.apply(config)).await?)))
}

async fn delete_app(TheApp(app): TheApp<Administer>) -> Result<StatusCode> {
    hookhaul_control::apps::delete(&app).await.map(|()| StatusCode::NO_CONTENT)
}

/// For a call that failed, and whose body describes its app. Makes the app if its absence was the cause.
pub async fn create_if_absent<N>(
    permit: &Permit<N>,
    name: &str,
    described: Option<AppIn>,
    failure: Error,
) -> Result<()> {
    let Some(input) = described.filter(|_| failure.code == Code::NotFound && permit.caller.app.is_none()) else {
        return Err(failure);
    };
    input.check_is_named(name)?;
    let owner = Permit::new(permit.service.clone(), permit.caller.clone())?;
    match apps::create(&owner, |config| input.replace(config)).await {
        Err(error) if error.code != Code::Conflict => Err(error.of_field("application")),
        _ => Ok(()),
    }
}
