use utoipa_axum::routes;

use super::Routes;
use super::extract::{Input, Query, Slug};
use super::reply::Reply;
use crate::access::{Access, Own, Permit, Read};
use crate::error::Error;
use crate::ops::catalogs::{self, AppEvents, Archiving, Catalog, CatalogChanges, MoreEvents, NewCatalog};
use crate::ops::page::{Page, Paging};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_catalogs, create_catalog))
        .routes(routes!(get_catalog, update_catalog))
        .routes(routes!(append_events))
        .routes(routes!(archive_event))
        .routes(routes!(get_app_catalog))
        .routes(routes!(list_app_events))
}

/// List catalogs
#[utoipa::path(
    get, path = "/webhooks/event-catalogs", tag = "Catalogs",
    params(Paging), responses((status = OK, body = Page<Catalog>))
)]
async fn list_catalogs(permit: Permit<Read>, Query(paging): Query<Paging>) -> Reply<Page<Catalog>> {
    Reply(catalogs::list(&permit, &paging).await)
}

/// Create a catalog
#[utoipa::path(
    post, path = "/webhooks/event-catalogs", tag = "Catalogs",
    request_body = NewCatalog, responses((status = OK, body = Catalog))
)]
async fn create_catalog(permit: Permit<Own>, Input(new): Input<NewCatalog>) -> Reply<Catalog> {
    Reply(catalogs::create(&permit, new).await)
}

/// Read a catalog
#[utoipa::path(
    get, path = "/webhooks/event-catalogs/{slug}", tag = "Catalogs",
    responses((status = OK, body = Catalog))
)]
async fn get_catalog(permit: Permit<Read>, Slug(slug): Slug) -> Reply<Catalog> {
    Reply(catalogs::get(&permit, &slug).await)
}

/// Change a catalog
///
/// What is left out stays as it is.
#[utoipa::path(
    put, path = "/webhooks/event-catalogs/{slug}", tag = "Catalogs",
    request_body = CatalogChanges, responses((status = OK, body = Catalog))
)]
async fn update_catalog(
    permit: Permit<Own>,
    Slug(slug): Slug,
    Input(changes): Input<CatalogChanges>,
) -> Reply<Catalog> {
    Reply(catalogs::update(&permit, &slug, changes).await)
}

/// Add events to a catalog
#[utoipa::path(
    post, path = "/webhooks/event-catalogs/{slug}/append-events", tag = "Catalogs",
    request_body = MoreEvents, responses((status = OK, body = Catalog))
)]
async fn append_events(permit: Permit<Own>, Slug(slug): Slug, Input(more): Input<MoreEvents>) -> Reply<Catalog> {
    Reply(catalogs::append(&permit, &slug, more).await)
}

/// Archive an event, or bring it back
///
/// An archived event is no longer offered, but is still accepted and delivered.
#[utoipa::path(
    post, path = "/webhooks/event-catalogs/{slug}/archive-event", tag = "Catalogs",
    request_body = Archiving, responses((status = OK, body = Catalog))
)]
async fn archive_event(permit: Permit<Own>, Slug(slug): Slug, Input(archiving): Input<Archiving>) -> Reply<Catalog> {
    Reply(catalogs::archive(&permit, &slug, archiving).await)
}

/// Read an app's catalog
#[utoipa::path(
    get, path = "/webhooks/apps/{app_slug}/catalog", tag = "Catalogs",
    responses((status = OK, body = Catalog))
)]
async fn get_app_catalog(app: Access<Read>) -> Reply<Catalog> {
    Reply(
        catalogs::of_app(&app)
            .await
            .and_then(|catalog| catalog.ok_or_else(|| Error::not_found("catalog: the app has none"))),
    )
}

/// List the events that an app offers
#[utoipa::path(
    get, path = "/webhooks/apps/{app_slug}/events", tag = "Catalogs",
    responses((status = OK, body = AppEvents))
)]
async fn list_app_events(app: Access<Read>) -> Reply<AppEvents> {
    Reply(catalogs::events_of_app(&app).await)
}
