//! Every route but the triggers, the poll and the OpenAPI document.

use chrono::Utc;
use hookhaul_shared::model::Time;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::reply::{Reply, Routes};
use super::{
    analytics, apps, audit, catalogs, deliveries, endpoints, events, exports, keys, plans, replays, search, sessions,
    triggers,
};

pub fn managing() -> Routes {
    let areas = [
        apps::routes(),
        endpoints::routes(),
        catalogs::routes(),
        events::routes(),
        triggers::broadcast_routes(),
        deliveries::routes(),
        replays::routes(),
        analytics::routes(),
        exports::routes(),
        plans::routes(),
        search::routes(),
        audit::routes(),
        keys::routes(),
        sessions::routes(),
    ];
    areas.into_iter().fold(Routes::new().routes(routes!(health)), Routes::merge)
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
