//! Routes about the server itself.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::routing::get;
use hookhaul_control::access::{Own, Permit};
use http::StatusCode;
use serde_json::{Value, json};

use super::route::{BASES, Route, routes};
use crate::extract::Api;

pub fn open_routes() -> Vec<Route> {
    routes! {
        "/health" => get report_health;
        "/health/ping" => get ping;
    }
}

pub fn routes() -> Vec<Route> {
    routes! {
        "/admin/redrive-dlq" => post redrive_dead_letters;
    }
}

/// Events are accepted while RabbitMQ is away, so only the database decides.
async fn report_health(State(Api(service)): State<Api>) -> (StatusCode, Json<Value>) {
    let (status, word) = if service.intake.database.is_up() {
        (StatusCode::OK, "ok")
    } else {
        (StatusCode::INTERNAL_SERVER_ERROR, "error")
    };
    (status, Json(json!({ "database": { "status": word } })))
}

async fn ping() -> StatusCode {
    StatusCode::NO_CONTENT
}

/// No delivery is ever set aside here, so there is none to put back.
async fn redrive_dead_letters(_: Permit<Own>) -> StatusCode {
    StatusCode::NO_CONTENT
}

/// Says which routes are served. What they take and give is Svix's to describe.
pub fn document<'a>(routes: impl Iterator<Item = &'a Route>) -> Vec<Route> {
    let mut document = json!({
        "openapi": "3.1.0",
        "info": { "title": "Svix's API, as Hookhaul serves it", "version": hookhaul_shared::VERSION },
        "components": { "securitySchemes": { "key": { "type": "http", "scheme": "bearer" } } },
        "security": [{ "key": [] }],
    });
    for Route { path, methods, .. } in routes {
        let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let parameters: Value = names
            .map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }))
            .collect();
        for (method, handler) in *methods {
            let responses = json!({ "default": { "description": "As Svix's." } });
            document["paths"][format!("{}{path}", BASES[0])][method] =
                json!({ "summary": handler.replace('_', " "), "parameters": parameters, "responses": responses });
        }
    }
    let document = Arc::new(document);
    vec![Route {
        path: "/openapi.json",
        methods: &[],
        handlers: get(move || std::future::ready(Json(document.clone()))),
    }]
}
