use hookhaul_control::access::{Permit, Read};
use hookhaul_control::endpoints::{self, EndpointHealth, EndpointSummary};
use hookhaul_control::page::{Page, Paging};
use hookhaul_control::search::{self, SearchResult};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::reply::{Reply, Routes};
use crate::extract::Query;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Sought {
    /// A part of an app's slug or name, a tag, or the id of an event, a delivery or an endpoint.
    #[param(example = "order_1042", min_length = 1)]
    q: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ByHealth {
    #[param(inline)]
    health: Option<EndpointHealth>,
}

pub fn routes() -> Routes {
    Routes::new().routes(routes!(search_everywhere)).routes(routes!(list_all_endpoints))
}

/// Search all apps
///
/// The paging is that of `events`.
#[utoipa::path(
    get, path = "/webhooks/search", tag = "Apps",
    params(Sought, Paging), responses((status = OK, body = SearchResult))
)]
async fn search_everywhere(
    permit: Permit<Read>,
    Query(Sought { q }): Query<Sought>,
    Query(paging): Query<Paging>,
) -> Reply<SearchResult> {
    Reply(search::everywhere(&permit, &q, &paging).await)
}

/// List the endpoints of all apps
#[utoipa::path(
    get, path = "/webhooks/endpoints", tag = "Endpoints",
    params(ByHealth, Paging), responses((status = OK, body = Page<EndpointSummary>))
)]
async fn list_all_endpoints(
    permit: Permit<Read>,
    Query(ByHealth { health }): Query<ByHealth>,
    Query(paging): Query<Paging>,
) -> Reply<Page<EndpointSummary>> {
    Reply(endpoints::across_apps(&permit, health, &paging).await)
}
