use std::sync::Arc;

use axum::extract::State;
use utoipa_axum::routes;

use super::Routes;
use super::extract::{Input, Query, Slug};
use super::reply::{Done, Reply};
use crate::access::{Access, Administer, Manage, Own, Permit, Read};
use crate::ops::apps::{self, App, AppFilter, AppInput};
use crate::ops::page::{Page, Paging};
use crate::ops::rotation::{self, Jwks, Timing};
use crate::service::Service;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_apps, create_app))
        .routes(routes!(get_app, update_app, delete_app))
        .routes(routes!(rotate_secret))
        .routes(routes!(rotate_key))
        .merge(public_routes())
}

pub fn public_routes() -> Routes {
    Routes::new().routes(routes!(get_jwks))
}

/// List apps
#[utoipa::path(
    get, path = "/webhooks/apps", tag = "Apps",
    params(AppFilter, Paging), responses((status = OK, body = Page<App>))
)]
async fn list_apps(
    permit: Permit<Read>,
    Query(filter): Query<AppFilter>,
    Query(paging): Query<Paging>,
) -> Reply<Page<App>> {
    Reply(apps::list(&permit, &filter, &paging).await)
}

/// Create an app
#[utoipa::path(
    post, path = "/webhooks/apps", tag = "Apps",
    request_body = AppInput, responses((status = OK, body = App))
)]
async fn create_app(permit: Permit<Own>, Input(input): Input<AppInput>) -> Reply<App> {
    Reply(apps::create(&permit, input).await)
}

/// Read an app
#[utoipa::path(get, path = "/webhooks/apps/{app_slug}", tag = "Apps", responses((status = OK, body = App)))]
async fn get_app(app: Access<Read>) -> Reply<App> {
    Reply(apps::get(&app).await)
}

/// Change an app
#[utoipa::path(
    patch, path = "/webhooks/apps/{app_slug}", tag = "Apps",
    request_body = AppInput, responses((status = OK, body = App))
)]
async fn update_app(app: Access<Administer>, Input(input): Input<AppInput>) -> Reply<App> {
    Reply(apps::update(&app, input).await)
}

/// Delete an app
///
/// It stops at once, and all its data is removed within the hour.
#[utoipa::path(delete, path = "/webhooks/apps/{app_slug}", tag = "Apps", responses((status = OK, body = Done)))]
async fn delete_app(app: Access<Administer>) -> Reply<Done> {
    apps::delete(&app).await.into()
}

/// Rotate the app's signing secret
///
/// The old and the new both sign during the overlap.
#[utoipa::path(
    post, path = "/webhooks/apps/{app_slug}/rotate-secret", tag = "Apps",
    request_body = Option<Timing>, responses((status = OK, body = App))
)]
async fn rotate_secret(app: Access<Manage>, Input(timing): Input<Timing>) -> Reply<App> {
    Reply(rotation::rotate_secret(&app, &timing).await)
}

/// Rotate the app's key pair
#[utoipa::path(
    post, path = "/webhooks/apps/{app_slug}/rotate-key", tag = "Apps",
    request_body = Option<Timing>, responses((status = OK, body = App))
)]
async fn rotate_key(app: Access<Manage>, Input(timing): Input<Timing>) -> Reply<App> {
    Reply(rotation::rotate_key(&app, &timing).await)
}

/// Read the app's public keys
#[utoipa::path(
    get, path = "/webhooks/apps/{app_slug}/jwks.json", tag = "Apps",
    security(()), responses((status = OK, body = Jwks))
)]
async fn get_jwks(State(service): State<Arc<Service>>, Slug(slug): Slug) -> Reply<Jwks> {
    Reply(rotation::jwks(&service, &slug).await)
}
