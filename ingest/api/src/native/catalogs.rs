use utoipa_axum::routes;

use super::reply::Routes;
use super::reply::{Done, Reply};
use super::wire::catalog::{AppEvent, AppEvents, Archiving, Catalog, CatalogChanges, MoreEvents, NewCatalog};
use crate::extract::{Input, Query, Slug};
use hookhaul_control::access::{Access, Own, Permit, Read, View};
use hookhaul_control::catalogs::{self, Named};
use hookhaul_control::page::{Page, Paging};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::required;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_catalogs, create_catalog))
        .routes(routes!(get_catalog, update_catalog, delete_catalog))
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
    Reply::of(catalogs::list(&permit, &paging).await, |page| page.map(Catalog::of(&permit.service)))
}

/// Create a catalog
#[utoipa::path(
    post, path = "/webhooks/event-catalogs", tag = "Catalogs",
    request_body = NewCatalog, responses((status = OK, body = Catalog))
)]
async fn create_catalog(permit: Permit<Own>, Input(new): Input<NewCatalog>) -> Reply<Catalog> {
    let NewCatalog { slug, name, description, events } = new;
    changed(&permit, catalogs::create(&permit, Named { slug, name }, description, events).await).await
}

/// Read a catalog
#[utoipa::path(
    get, path = "/webhooks/event-catalogs/{slug}", tag = "Catalogs",
    responses((status = OK, body = Catalog))
)]
async fn get_catalog(permit: Permit<Read>, Slug(slug): Slug) -> Reply<Catalog> {
    Reply::of(catalogs::get(&permit, &slug).await, Catalog::of(&permit.service))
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
    let updated = catalogs::update(&permit, &slug, |catalog| {
        if let Some(name) = changes.name {
            catalog.name = required("name", name)?;
        }
        catalog.description = changes.description.unwrap_or(catalog.description.take());
        catalog.events = changes.events.unwrap_or(std::mem::take(&mut catalog.events));
        Ok(())
    });
    changed(&permit, updated.await).await
}

/// Delete a catalog
///
/// It is refused while an app uses it.
#[utoipa::path(delete, path = "/webhooks/event-catalogs/{slug}", tag = "Catalogs", responses((status = OK, body = Done)))]
async fn delete_catalog(permit: Permit<Own>, Slug(slug): Slug) -> Reply<Done> {
    catalogs::delete(&permit, &slug).await.into()
}

/// Add events to a catalog
#[utoipa::path(
    post, path = "/webhooks/event-catalogs/{slug}/append-events", tag = "Catalogs",
    request_body = MoreEvents, responses((status = OK, body = Catalog))
)]
async fn append_events(permit: Permit<Own>, Slug(slug): Slug, Input(more): Input<MoreEvents>) -> Reply<Catalog> {
    changed(&permit, catalogs::append(&permit, &slug, more.events).await).await
}

/// Archive an event, or bring it back
///
/// An archived event is no longer offered, but is still accepted and delivered.
#[utoipa::path(
    post, path = "/webhooks/event-catalogs/{slug}/archive-event", tag = "Catalogs",
    request_body = Archiving, responses((status = OK, body = Catalog))
)]
async fn archive_event(permit: Permit<Own>, Slug(slug): Slug, Input(archiving): Input<Archiving>) -> Reply<Catalog> {
    let archived = catalogs::update(&permit, &slug, |catalog| {
        catalog.event("event_name", &archiving.event_name).map(|event| event.is_archived = archiving.is_archived)
    });
    changed(&permit, archived.await).await
}

/// Read an app's catalog
#[utoipa::path(
    get, path = "/webhooks/apps/{app_slug}/catalog", tag = "Catalogs",
    responses((status = OK, body = Catalog))
)]
async fn get_app_catalog(app: Access<View>) -> Reply<Catalog> {
    let catalog =
        catalogs::of_app(&app).await.and_then(|it| it.ok_or_else(|| Error::not_found("catalog: the app has none")));
    Reply::of(catalog, Catalog::of(&app.service))
}

/// List the events that an app offers
#[utoipa::path(
    get, path = "/webhooks/apps/{app_slug}/events", tag = "Catalogs",
    responses((status = OK, body = AppEvents))
)]
async fn list_app_events(app: Access<View>) -> Reply<AppEvents> {
    let offered = |catalog: catalogs::Catalog| {
        let (app, created_at) = (&app, catalog.created_at);
        catalog.events.into_iter().filter(|event| !event.is_archived).map(move |event| AppEvent {
            deployment_id: app.service.deployment_id.clone(),
            app_slug: app.slug.clone(),
            event_name: event.name,
            description: event.description,
            schema: event.schema,
            created_at,
        })
    };
    Reply::of(catalogs::of_app(&app).await, |catalog| AppEvents {
        events: catalog.into_iter().flat_map(offered).collect(),
    })
}

/// The change is made, so a failure to find its warnings is not the call's.
async fn changed(permit: &Permit<Own>, catalog: Result<catalogs::Catalog>) -> Reply<Catalog> {
    let Ok(changed) = &catalog else { return Reply::of(catalog, Catalog::of(&permit.service)) };
    let warnings = catalogs::warnings(permit, changed).await.unwrap_or_default();
    Reply::of(catalog, |catalog| Catalog { warnings, ..Catalog::of(&permit.service)(catalog) })
}
