//! Hookhaul's own API.

mod analytics;
mod apps;
mod audit;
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
mod search;
mod sessions;
mod triggers;
mod wire;

use std::sync::Arc;

use axum::middleware::{from_fn_with_state, map_response};
use axum::{Extension, Router};
use hookhaul_control::Service;
use hookhaul_shared::error::{Code, Error};

use self::reply::{Routes, draw_errors};
use crate::extract::{Api, CustomersOnly};
use crate::once::act_once;

pub fn router(service: Arc<Service>) -> Router {
    let api = Api(service);
    let managing = routes::managing().route_layer(from_fn_with_state(api.clone(), act_once));
    serve(managing.merge(triggers::routes()).merge(polls::routes()).merge(openapi::routes()), api)
}

/// For the customers' address: what receivers and pollers need, and with `CORS_ORIGINS` the rest, for tickets alone.
pub fn public_router(service: Arc<Service>) -> Router {
    let api = Api(service);
    let routes = if api.0.settings.cors_origins.is_empty() {
        apps::public_routes()
    } else {
        routes::managing().route_layer(from_fn_with_state(api.clone(), act_once)).route_layer(Extension(CustomersOnly))
    };
    serve(routes.merge(polls::routes()), api)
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
