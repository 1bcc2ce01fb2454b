//! Hookhaul's own API.

mod analytics;
mod apps;
mod catalogs;
mod deliveries;
mod endpoints;
mod events;
mod exports;
mod keys;
pub mod openapi;
mod plans;
mod polls;
mod replays;
mod reply;
mod routes;
mod sessions;
mod triggers;
mod wire;

use std::sync::Arc;

use axum::Router;
use axum::middleware::{from_fn_with_state, map_response};
use hookhaul_control::Service;
use hookhaul_shared::error::{Code, Error};

use self::reply::{Routes, draw_errors};
use crate::extract::Api;
use crate::once::act_once;

pub fn router(service: Arc<Service>) -> Router {
    let api = Api(service);
    let managing = routes::managing().route_layer(from_fn_with_state(api.clone(), act_once));
    serve(managing.merge(triggers::routes()).merge(polls::routes()).merge(openapi::routes()), api)
}

/// What receivers and pollers need, for an address that does not offer the rest.
pub fn public_router(service: Arc<Service>) -> Router {
    serve(apps::public_routes().merge(polls::routes()), Api(service))
}

fn serve(routes: Routes, api: Api) -> Router {
    Router::from(routes)
        .fallback(async || Error::not_found("route"))
        .method_not_allowed_fallback(async || {
            Error::new(Code::MethodNotAllowed, "this route does not take that method")
        })
        .layer(map_response(draw_errors))
        .with_state(api)
}
