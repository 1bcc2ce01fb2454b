//! The HTTP API. A handler reads the request, calls one operation, and answers with its result.

mod analytics;
mod apps;
pub mod body;
mod catalogs;
mod deliveries;
mod endpoints;
mod events;
pub mod extract;
mod keys;
pub mod openapi;
mod replays;
mod reply;
mod sessions;

use std::sync::Arc;

use axum::Router;
use chrono::Utc;
use hookhaul_shared::model::Time;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::reply::Reply;
use crate::error::{Code, Error};
use crate::service::Service;

type Routes = OpenApiRouter<Arc<Service>>;

fn routes() -> Routes {
    let areas = [
        apps::routes(),
        endpoints::routes(),
        catalogs::routes(),
        events::routes(),
        deliveries::routes(),
        replays::routes(),
        analytics::routes(),
        keys::routes(),
        sessions::routes(),
    ];
    areas.into_iter().fold(Routes::new().routes(routes!(health)).routes(routes!(openapi::get_openapi)), Routes::merge)
}

pub fn router(service: Arc<Service>) -> Router {
    serve(routes(), service)
}

/// What receivers need, for an address that does not offer the rest.
pub fn public_router(service: Arc<Service>) -> Router {
    serve(apps::public_routes(), service)
}

fn serve(routes: Routes, service: Arc<Service>) -> Router {
    Router::from(routes)
        .fallback(async || Error::not_found("route"))
        .method_not_allowed_fallback(async || {
            Error::new(Code::MethodNotAllowed, "this route does not take that method")
        })
        .with_state(service)
}

#[derive(Serialize, ToSchema)]
struct Health {
    #[schema(example = "healthy")]
    status: &'static str,
    #[schema(value_type = String, format = DateTime)]
    timestamp: Time,
}

/// See that the API answers
#[utoipa::path(get, path = "/health", tag = "Service", security(()), responses((status = OK, body = Health)))]
async fn health() -> Reply<Health> {
    Reply(Ok(Health { status: "healthy", timestamp: Utc::now() }))
}
