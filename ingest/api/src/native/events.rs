use hookhaul_shared::model::EventId;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::reply::Routes;
use super::reply::{Done, Reply};
use crate::extract::{Id, Query};
use hookhaul_control::access::{Access, Administer, Permit, Read, View};
use hookhaul_control::events::{self, Event, EventDetails, EventFilter};
use hookhaul_control::page::{Page, Paging};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_events))
        .routes(routes!(list_tagged_events))
        .routes(routes!(get_event, erase_event))
}

/// Search accepted events
#[utoipa::path(
    get, path = "/webhooks/apps/{app_slug}/messages", tag = "Events",
    params(EventFilter, Paging), responses((status = OK, body = Page<Event>))
)]
async fn list_events(
    app: Access<View>,
    Query(filter): Query<EventFilter>,
    Query(paging): Query<Paging>,
) -> Reply<Page<Event>> {
    Reply(events::list(&app, &filter, &paging).await)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Tagged {
    #[param(example = "order_1042", min_length = 1)]
    tag: String,
}

/// Find events by tag, in all apps
#[utoipa::path(
    get, path = "/webhooks/messages", tag = "Events",
    params(Tagged, Paging), responses((status = OK, body = Page<Event>))
)]
async fn list_tagged_events(
    permit: Permit<Read>,
    Query(Tagged { tag }): Query<Tagged>,
    Query(paging): Query<Paging>,
) -> Reply<Page<Event>> {
    Reply(events::tagged(&permit, &tag, &paging).await)
}

/// Read an event
///
/// With its payload, its deliveries, and why each other endpoint got none.
#[utoipa::path(
    get, path = "/webhooks/apps/{app_slug}/messages/{event_id}", tag = "Events",
    responses((status = OK, body = EventDetails))
)]
async fn get_event(app: Access<View>, Id(id): Id<EventId>) -> Reply<EventDetails> {
    Reply(events::get(&app, id).await)
}

/// Erase an event
///
/// Removes its payload and the stored answers, and ends its waiting deliveries.
#[utoipa::path(
    delete, path = "/webhooks/apps/{app_slug}/messages/{event_id}", tag = "Events",
    responses((status = OK, body = Done))
)]
async fn erase_event(app: Access<Administer>, Id(id): Id<EventId>) -> Reply<Done> {
    events::erase(&app, id).await.into()
}
