//! An app's endpoints, and those of operational webhooks, which belong to an app of their own.

use axum::Json;
use hookhaul_control::access::{Access, Manage, OpenApp, Permit, View};
use hookhaul_control::{endpoints, svix};
use hookhaul_shared::error::{Code, Result};
use hookhaul_shared::model::{Endpoint, EndpointConfig, EndpointId};
use http::StatusCode;
use serde_json::Value;

use super::extract::{Path, Query, TheEndpoint};
use super::page::{Order, Page, Paging};
use super::route::{Route, routes};
use super::wire::endpoint::{EndpointIn, id_of, shown};
use crate::extract::Input;

type Apply = fn(EndpointIn, &mut EndpointConfig, &EndpointConfig, &[String]) -> Result<()>;

pub fn routes() -> Vec<Route> {
    routes! {
        "/app/{app}/endpoint" => get list_endpoints, post create_endpoint;
        "/app/{app}/endpoint/{endpoint}" => get get_endpoint, put put_endpoint, patch update_endpoint, delete delete_endpoint;
        "/operational-webhook/endpoint" => get list_endpoints, post create_endpoint;
        "/operational-webhook/endpoint/{endpoint}" => get get_endpoint, put put_endpoint, delete delete_endpoint;
    }
}

async fn list_endpoints(permit: Permit<View>, path: Path, Query(paging): Query<Paging>) -> Result<Json<Page<Value>>> {
    let leaf = paging.leaf(Order::Descending)?;
    let rows = match path.open(&permit).await {
        Err(error) if error.code == Code::NotFound && path.find("app").is_none() => Vec::new(),
        app => svix::endpoints::list(&*app?, leaf.window).await?,
    };
    Ok(leaf.page(rows, id_of).shown(shown))
}

async fn open_to_add(permit: &Permit<Manage>, path: &Path) -> Result<Access<Manage>> {
    if path.find("app").is_none() {
        svix::apps::ensure_operational(&Permit::new(permit.service.clone(), permit.caller.clone())?).await?;
    }
    path.open(permit).await
}

async fn offered(app: &OpenApp, input: &EndpointIn) -> Result<Vec<String>> {
    if input.names_event_types() { svix::endpoints::offered_event_types(app).await } else { Ok(Vec::new()) }
}

async fn create(app: &Access<Manage>, input: EndpointIn) -> Result<(StatusCode, Json<Value>)> {
    let offered = offered(app, &input).await?;
    let created = endpoints::create(app, |config, blank| input.create(config, blank, &offered)).await?;
    Ok((StatusCode::CREATED, Json(shown(created))))
}

/// Headers that the caller could read, and so give again, follow the endpoint to another host.
async fn change(app: &Access<Manage>, id: EndpointId, input: EndpointIn, apply: Apply) -> Result<Endpoint> {
    let (offered, headers) = (offered(app, &input).await?, svix::endpoints::headers(app, id).await?);
    let edited = endpoints::update(app, id, |config, blank| {
        let url = config.url().to_owned();
        apply(input, config, blank, &offered)?;
        for (name, value) in headers.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            if config.url() != url {
                config.secrets.headers.entry(name).and_modify(|masked| *masked = value);
            }
        }
        Ok(())
    });
    edited.await
}

async fn create_endpoint(
    permit: Permit<Manage>,
    path: Path,
    Input(input): Input<EndpointIn>,
) -> Result<(StatusCode, Json<Value>)> {
    create(&open_to_add(&permit, &path).await?, input).await
}

async fn get_endpoint(TheEndpoint(app, id): TheEndpoint<View>) -> Result<Json<Value>> {
    Ok(Json(shown(endpoints::get(&app, id).await?)))
}

/// One that is made here has the body's uid, not the path's.
async fn put_endpoint(
    permit: Permit<Manage>,
    path: Path,
    Input(input): Input<EndpointIn>,
) -> Result<(StatusCode, Json<Value>)> {
    let app = open_to_add(&permit, &path).await?;
    let replaced = match endpoints::resolve(&app, path.get("endpoint")).await {
        Ok(id) => change(&app, id, input.clone(), EndpointIn::replace).await,
        Err(error) => Err(error),
    };
    match replaced {
        Err(error) if error.code == Code::NotFound => create(&app, input).await,
        replaced => Ok((StatusCode::OK, Json(shown(replaced?)))),
    }
}

async fn update_endpoint(
    TheEndpoint(app, id): TheEndpoint<Manage>,
    Input(input): Input<EndpointIn>,
) -> Result<Json<Value>> {
    Ok(Json(shown(change(&app, id, input, EndpointIn::apply).await?)))
}

async fn delete_endpoint(TheEndpoint(app, id): TheEndpoint<Manage>) -> Result<StatusCode> {
    endpoints::delete(&app, id).await.map(|()| StatusCode::NO_CONTENT)
}
