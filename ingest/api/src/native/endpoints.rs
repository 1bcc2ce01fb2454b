use std::slice;

use hookhaul_shared::model::EndpointId;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::reply::Routes;
use super::reply::{Done, Reply};
use super::wire::endpoint::{Endpoint, EndpointInput};
use crate::extract::{Id, InApp, Input, Query, Whole};
use hookhaul_control::access::{Access, Manage, Permit, Resend, View};
use hookhaul_control::page::{Page, Paging};
use hookhaul_control::probes::{self, TestEvent, TestResult};
use hookhaul_control::replays::{self, Recovery, ReplayAnswer};
use hookhaul_control::rotation::{self, Timing};
use hookhaul_control::transformations::{self, Preview, Trial};
use hookhaul_control::{endpoints, reveals};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct EndpointFilter {
    include_inactive: Option<bool>,
}

#[derive(Serialize, ToSchema)]
struct Reactivated {
    success: bool,
    message: &'static str,
}

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_endpoints, create_endpoint))
        .routes(routes!(get_endpoint, put_endpoint, update_endpoint, delete_endpoint))
        .routes(routes!(test_endpoint))
        .routes(routes!(preview_transformation))
        .routes(routes!(rotate_endpoint_secret))
        .routes(routes!(rotate_poll_token))
        .routes(routes!(recover_endpoint))
        .routes(routes!(reactivate_endpoint))
}

/// List endpoints
#[utoipa::path(
    get, path = "/webhooks/apps/{app_slug}/endpoints", tag = "Endpoints",
    params(EndpointFilter, Paging), responses((status = OK, body = Page<Endpoint>))
)]
async fn list_endpoints(
    app: Access<View>,
    Query(filter): Query<EndpointFilter>,
    Query(paging): Query<Paging>,
) -> Reply<Page<Endpoint>> {
    let listed = async {
        let page = endpoints::list(&app, filter.include_inactive == Some(true), &paging).await?;
        reveals::of_endpoints(&app, &page.data).await.map(|()| page)
    };
    Reply::of(listed.await, |page| page.map(Endpoint::of(&app)))
}

/// Create an endpoint
#[utoipa::path(
    post, path = "/webhooks/apps/{app_slug}/endpoints", tag = "Endpoints",
    request_body = EndpointInput, responses((status = OK, body = Endpoint))
)]
async fn create_endpoint(app: Access<Manage>, Input(input): Input<EndpointInput>) -> Reply<Endpoint> {
    Reply::of(
        endpoints::create(&app, |config, defaults| {
            input.check_complete().and_then(|()| input.apply(&app.slug, config, defaults))
        })
        .await,
        Endpoint::of(&app),
    )
}

/// Read an endpoint
///
/// In every path under an app, an endpoint's uid can stand for its id.
#[utoipa::path(
    get, path = "/webhooks/apps/{app_slug}/endpoints/{endpoint_id}", tag = "Endpoints",
    responses((status = OK, body = Endpoint))
)]
async fn get_endpoint(InApp(app, id): InApp<View>) -> Reply<Endpoint> {
    let read = async {
        let found = endpoints::get(&app, id).await?;
        reveals::of_endpoints(&app, slice::from_ref(&found)).await.map(|()| found)
    };
    Reply::of(read.await, Endpoint::of(&app))
}

/// Make or replace an endpoint
///
/// A uid that no endpoint has makes one. It takes back what a read gave. What is left out gets its default, but for the
/// signing secret.
#[utoipa::path(
    put, path = "/webhooks/apps/{app_slug}/endpoints/{endpoint_id}", tag = "Endpoints",
    request_body = EndpointInput, responses((status = OK, body = Endpoint))
)]
async fn put_endpoint(
    app: Access<Manage>,
    Id(name): Id<String>,
    Whole(input): Whole<EndpointInput>,
) -> Reply<Endpoint> {
    let put = endpoints::put(&app, &name, |config, defaults| input.replace(&app.slug, config, defaults));
    Reply::of(put.await, Endpoint::of(&app))
}

/// Change an endpoint
#[utoipa::path(
    patch, path = "/webhooks/apps/{app_slug}/endpoints/{endpoint_id}", tag = "Endpoints",
    request_body = EndpointInput, responses((status = OK, body = Endpoint))
)]
async fn update_endpoint(InApp(app, id): InApp<Manage>, Input(input): Input<EndpointInput>) -> Reply<Endpoint> {
    Reply::of(
        endpoints::update(&app, id, |config, defaults| input.apply(&app.slug, config, defaults)).await,
        Endpoint::of(&app),
    )
}

/// Delete an endpoint
///
/// Its waiting deliveries end as failed, and its history stays.
#[utoipa::path(
    delete, path = "/webhooks/apps/{app_slug}/endpoints/{endpoint_id}", tag = "Endpoints",
    responses((status = OK, body = Done))
)]
async fn delete_endpoint(InApp(app, id): InApp<Manage>) -> Reply<Done> {
    endpoints::delete(&app, id).await.into()
}

/// Send a test event
///
/// One real, signed attempt, which is not retried and counts for nothing.
#[utoipa::path(
    post, path = "/webhooks/apps/{app_slug}/endpoints/{endpoint_id}/test", tag = "Endpoints",
    request_body = TestEvent, responses((status = OK, body = TestResult))
)]
async fn test_endpoint(InApp(app, id): InApp<Resend>, Input(event): Input<TestEvent>) -> Reply<TestResult> {
    Reply(probes::test_endpoint(&app, id, event).await)
}

/// Try a transformation
///
/// Runs the endpoint's script, or the one given, on an event. Nothing is sent. A script that fails gets a 400.
#[utoipa::path(
    post, path = "/webhooks/apps/{app_slug}/endpoints/{endpoint_id}/transformation/preview", tag = "Endpoints",
    request_body = Trial, responses((status = OK, body = Preview))
)]
async fn preview_transformation(InApp(app, id): InApp<Manage>, Input(trial): Input<Trial>) -> Reply<Preview> {
    Reply(transformations::preview(&app, id, trial).await)
}

/// Replace the endpoint's poll token
#[utoipa::path(
    post, path = "/webhooks/apps/{app_slug}/endpoints/{endpoint_id}/rotate-poll-token", tag = "Endpoints",
    responses((status = OK, body = Endpoint))
)]
async fn rotate_poll_token(InApp(app, id): InApp<Manage>) -> Reply<Endpoint> {
    Reply::of(rotation::rotate_poll_token(&app, id).await, Endpoint::of(&app))
}

/// Rotate the endpoint's own signing secret
#[utoipa::path(
    post, path = "/webhooks/apps/{app_slug}/endpoints/{endpoint_id}/rotate-secret", tag = "Endpoints",
    request_body = Option<Timing>, responses((status = OK, body = Endpoint))
)]
async fn rotate_endpoint_secret(InApp(app, id): InApp<Manage>, Input(timing): Input<Timing>) -> Reply<Endpoint> {
    Reply::of(rotation::rotate_endpoint_secret(&app, id, &timing).await, Endpoint::of(&app))
}

/// Recover from an outage
///
/// Reactivates the endpoint, and replays its failed, expired and missed events.
#[utoipa::path(
    post, path = "/webhooks/apps/{app_slug}/endpoints/{endpoint_id}/recover", tag = "Endpoints",
    request_body = Recovery, responses((status = OK, body = ReplayAnswer))
)]
async fn recover_endpoint(InApp(app, id): InApp<Resend>, Input(recovery): Input<Recovery>) -> Reply<ReplayAnswer> {
    Reply(replays::recover(&app, id, recovery).await)
}

/// Reactivate an endpoint
///
/// What was held goes out. What it missed needs a recovery.
#[utoipa::path(
    post, path = "/webhooks/endpoints/{endpoint_id}/reactivate", tag = "Endpoints",
    responses((status = OK, body = Reactivated))
)]
async fn reactivate_endpoint(permit: Permit<Manage>, Id(id): Id<EndpointId>) -> Reply<Reactivated> {
    let reactivated = async { endpoints::reactivate(&endpoints::open_app_of(&permit, id).await?, id).await };
    Reply(reactivated.await.map(|_| Reactivated { success: true, message: "the endpoint is active" }))
}
