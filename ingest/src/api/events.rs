use axum::extract::Request;
use hookhaul_shared::model::EventId;
use utoipa_axum::routes;

use super::Routes;
use super::body::read_body;
use super::extract::{Id, Query, Slug};
use super::reply::{Done, Reply};
use crate::access::{Access, Administer, Permit, Publish, Read};
use crate::error::Result;
use crate::intake::Receipt;
use crate::metrics::{METRICS, Source};
use crate::ops::events::{self, Event, EventDetails, EventFilter};
use crate::ops::page::{Page, Paging};
use crate::ops::trigger::{self, Batch, Receipts, Trigger};

/// Room in a trigger's body for all but its payload.
const AROUND_A_PAYLOAD: usize = 64 << 10;
const MOST_BATCH_BYTES: usize = 16 << 20;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(trigger_event))
        .routes(routes!(trigger_batch))
        .routes(routes!(list_events))
        .routes(routes!(get_event, erase_event))
}

/// Publish an event
///
/// Answers once the event and its deliveries are committed.
#[utoipa::path(
    post, path = "/webhooks/apps/{app_slug}/trigger", tag = "Events",
    params(("Idempotency-Key" = Option<String>, Header, description = "The same key again gets the first answer.")),
    request_body = Trigger,
    responses((status = OK, body = Receipt))
)]
async fn trigger_event(permit: Permit<Publish>, Slug(slug): Slug, request: Request) -> Reply<Receipt> {
    let key = request.headers().get("idempotency-key").map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned());
    let limit = permit.service.settings.max_payload_bytes + AROUND_A_PAYLOAD;
    let accepted = async {
        let body = read_body(&permit.service, request.into_body(), limit).await?;
        trigger::one(&permit, &slug, &body.bytes, key).await
    };
    counted(accepted.await)
}

/// Publish up to 1,000 events
///
/// All are committed, or none.
#[utoipa::path(
    post, path = "/webhooks/apps/{app_slug}/trigger/batch", tag = "Events",
    request_body = Batch, responses((status = OK, body = Receipts))
)]
async fn trigger_batch(permit: Permit<Publish>, Slug(slug): Slug, request: Request) -> Reply<Receipts> {
    let accepted = async {
        let body = read_body(&permit.service, request.into_body(), MOST_BATCH_BYTES).await?;
        trigger::batch(&permit, &slug, &body.bytes).await
    };
    counted(accepted.await)
}

/// Search accepted events
#[utoipa::path(
    get, path = "/webhooks/apps/{app_slug}/messages", tag = "Events",
    params(EventFilter, Paging), responses((status = OK, body = Page<Event>))
)]
async fn list_events(
    app: Access<Read>,
    Query(filter): Query<EventFilter>,
    Query(paging): Query<Paging>,
) -> Reply<Page<Event>> {
    Reply(events::list(&app, &filter, &paging).await)
}

/// Read an event
///
/// With its payload, its deliveries, and why each other endpoint got none.
#[utoipa::path(
    get, path = "/webhooks/apps/{app_slug}/messages/{event_id}", tag = "Events",
    responses((status = OK, body = EventDetails))
)]
async fn get_event(app: Access<Read>, Id(id): Id<EventId>) -> Reply<EventDetails> {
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

fn counted<T>(accepted: Result<T>) -> Reply<T> {
    Reply(accepted.inspect_err(|error| METRICS.count_refused(Source::Http, error)))
}
