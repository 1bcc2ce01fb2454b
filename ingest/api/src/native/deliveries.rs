use hookhaul_shared::model::DeliveryId;
use utoipa_axum::routes;

use super::reply::Reply;
use super::reply::Routes;
use crate::extract::{Id, Input, Query};
use hookhaul_control::access::{Access, Administer, Resend, View};
use hookhaul_control::cleanup::{self, Cleaned, Cleanup};
use hookhaul_control::deliveries::{self, Attempt, Delivery, DeliveryDetails, DeliveryFilter};
use hookhaul_control::page::{Page, Paging};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_deliveries))
        .routes(routes!(get_delivery))
        .routes(routes!(list_attempts))
        .routes(routes!(retry_delivery))
        .routes(routes!(clean_up_deliveries))
}

/// List deliveries
#[utoipa::path(
    get, path = "/webhooks/apps/{app_slug}/deliveries", tag = "Deliveries",
    params(DeliveryFilter, Paging), responses((status = OK, body = Page<Delivery>))
)]
async fn list_deliveries(
    app: Access<View>,
    Query(filter): Query<DeliveryFilter>,
    Query(paging): Query<Paging>,
) -> Reply<Page<Delivery>> {
    Reply(deliveries::list(&app, &filter, &paging).await)
}

/// Read a delivery
#[utoipa::path(
    get, path = "/webhooks/apps/{app_slug}/deliveries/{delivery_id}", tag = "Deliveries",
    responses((status = OK, body = DeliveryDetails))
)]
async fn get_delivery(app: Access<View>, Id(id): Id<DeliveryId>) -> Reply<DeliveryDetails> {
    Reply(deliveries::get(&app, id).await)
}

/// List a delivery's attempts, oldest first
#[utoipa::path(
    get, path = "/webhooks/apps/{app_slug}/deliveries/{delivery_id}/attempts", tag = "Deliveries",
    params(Paging), responses((status = OK, body = Page<Attempt>))
)]
async fn list_attempts(
    app: Access<View>,
    Id(id): Id<DeliveryId>,
    Query(paging): Query<Paging>,
) -> Reply<Page<Attempt>> {
    Reply(deliveries::attempts(&app, id, &paging).await)
}

/// Retry a delivery now
///
/// It gets a fresh schedule and allowance of attempts.
#[utoipa::path(
    post, path = "/webhooks/apps/{app_slug}/deliveries/{delivery_id}/retry", tag = "Deliveries",
    responses((status = OK, body = Delivery))
)]
async fn retry_delivery(app: Access<Resend>, Id(id): Id<DeliveryId>) -> Reply<Delivery> {
    Reply(deliveries::retry(&app, id).await)
}

/// Remove finished deliveries
#[utoipa::path(
    post, path = "/webhooks/apps/{app_slug}/deliveries/cleanup", tag = "Deliveries",
    request_body = Cleanup, responses((status = OK, body = Cleaned))
)]
async fn clean_up_deliveries(app: Access<Administer>, Input(input): Input<Cleanup>) -> Reply<Cleaned> {
    Reply(cleanup::run(&app, input).await)
}
