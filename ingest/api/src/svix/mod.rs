//! Svix's API under `/api/v1`, for its libraries of both major versions. Unlike ours it ignores what it does not know,
//! names fields in camel case, pages both ways, and has errors of its own.

mod apps;
mod attempts;
mod auth;
mod endpoint_parts;
mod endpoints;
mod errors;
mod event_types;
mod extract;
mod messages;
mod openapi_import;
mod page;
mod pollers;
mod publishing;
mod route;
mod service;
mod tasks;
mod transformations;
mod wire;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state, map_response};
use axum::response::Response;
use axum::routing::any;
use hookhaul_control::{Service, svix};
use hookhaul_shared::error::Result;

use self::route::{BASES, Route, mount};
use crate::extract::Api;
use crate::once::act_once_whatever_the_body;

pub fn router(service: Arc<Service>) -> Router {
    let api = Api(service);
    let [open, direct, managing] = routes();
    let document = service::document([&open, &direct, &managing].into_iter().flatten());
    let managing = mount(managing).route_layer(from_fn_with_state(api.clone(), act_once_whatever_the_body));
    let served = managing.merge(mount(direct)).route_layer(from_fn_with_state(api.clone(), once_ready));
    let served = served.merge(mount(open)).merge(mount(document));
    let served = BASES
        .iter()
        .chain(&["/ingest/api/v1"])
        .fold(served, |all, base| all.route(&format!("{base}/{{*rest}}"), any(errors::not_served)));
    served.method_not_allowed_fallback(errors::wrong_method).route_layer(map_response(errors::draw)).with_state(api)
}

/// Those that need no token, those that see to their own idempotency or need none, and the rest.
fn routes() -> [Vec<Route>; 3] {
    let managing = [
        apps::routes(),
        auth::routes(),
        endpoints::routes(),
        endpoint_parts::routes(),
        messages::routes(),
        attempts::routes(),
        event_types::routes(),
        tasks::routes(),
        transformations::routes(),
        service::routes(),
    ];
    let direct = publishing::routes().into_iter().chain(pollers::routes());
    [service::open_routes(), direct.collect(), managing.into_iter().flatten().collect()]
}

async fn once_ready(State(Api(service)): State<Api>, request: Request, next: Next) -> Result<Response> {
    svix::check_ready(&service).await?;
    Ok(next.run(request).await)
}
