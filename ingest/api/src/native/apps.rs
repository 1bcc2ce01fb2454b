use axum::extract::State;
use utoipa_axum::routes;

use super::reply::Routes;
use super::reply::{Done, Reply};
use super::wire::app::{App, AppInput};
use crate::extract::{Api, Input, Query, Slug, Whole, check_same_app};
use hookhaul_control::access::{Access, Administer, Manage, Own, Permit, Read, View};
use hookhaul_control::page::{Page, Paging};
use hookhaul_control::rotation::{self, Jwks, Timing};
use hookhaul_control::{apps, reveals};
use hookhaul_shared::error::Error;
use serde::Deserialize;
use utoipa::IntoParams;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct AppFilter {
    include_inactive: Option<bool>,
    /// A part of the slug or the name, in any case.
    search: Option<String>,
}

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_apps, create_app))
        .routes(routes!(get_app, put_app, update_app, delete_app))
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
    let listed = async {
        let page =
            apps::list(&permit, filter.search.as_deref(), filter.include_inactive == Some(true), &paging).await?;
        reveals::of_apps(&permit.service, &permit.caller, &page.data).await.map(|()| page)
    };
    Reply::of(listed.await, |page| page.map(App::of(&permit.service)))
}

/// Create an app
#[utoipa::path(
    post, path = "/webhooks/apps", tag = "Apps",
    request_body = AppInput, responses((status = OK, body = App))
)]
async fn create_app(permit: Permit<Own>, Input(input): Input<AppInput>) -> Reply<App> {
    let created =
        apps::create(&permit, input.app_slug.clone(), |app| input.check_complete().and_then(|()| input.apply(app)));
    Reply::of(created.await, App::of(&permit.service))
}

/// Read an app
#[utoipa::path(get, path = "/webhooks/apps/{app_slug}", tag = "Apps", responses((status = OK, body = App)))]
async fn get_app(app: Access<View>) -> Reply<App> {
    let read = async {
        let found = apps::get(&app).await?;
        reveals::of_app(&app, &found).await.map(|()| found)
    };
    Reply::of(read.await, App::of(&app.service))
}

/// Make or replace an app
///
/// It takes back what a read gave. What is left out gets its default, but for the signing secret.
#[utoipa::path(
    put, path = "/webhooks/apps/{app_slug}", tag = "Apps",
    request_body = AppInput, responses((status = OK, body = App))
)]
async fn put_app(permit: Permit<Administer>, Slug(slug): Slug, Whole(input): Whole<AppInput>) -> Reply<App> {
    let put = apps::put(&permit, &slug, |config| {
        check_same_app(input.app_slug.as_deref(), &slug)?;
        input.replace(config)
    });
    Reply::of(put.await, App::of(&permit.service))
}

/// Change an app
///
/// A link's ticket may change only `failure_notification_emails`.
#[utoipa::path(
    patch, path = "/webhooks/apps/{app_slug}", tag = "Apps",
    request_body = AppInput, responses((status = OK, body = App))
)]
async fn update_app(app: Access<Manage>, Input(input): Input<AppInput>) -> Reply<App> {
    if input.app_slug.as_ref().is_some_and(|slug| *slug != app.slug) {
        return Reply(Err(Error::invalid("app_slug", "cannot be changed")));
    }
    Reply::of(apps::update_within_rights(&app, |config| input.apply(config)).await, App::of(&app.service))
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
    Reply::of(rotation::rotate_secret(&app, &timing).await, App::of(&app.service))
}

/// Rotate the app's key pairs
#[utoipa::path(
    post, path = "/webhooks/apps/{app_slug}/rotate-key", tag = "Apps",
    request_body = Option<Timing>, responses((status = OK, body = App))
)]
async fn rotate_key(app: Access<Manage>, Input(timing): Input<Timing>) -> Reply<App> {
    Reply::of(rotation::rotate_key(&app, &timing).await, App::of(&app.service))
}

/// Read the app's public keys
#[utoipa::path(
    get, path = "/webhooks/apps/{app_slug}/jwks.json", tag = "Apps",
    security(()), responses((status = OK, body = Jwks))
)]
async fn get_jwks(State(Api(service)): State<Api>, Slug(slug): Slug) -> Reply<Jwks> {
    Reply(rotation::jwks(&service, &slug).await)
}
