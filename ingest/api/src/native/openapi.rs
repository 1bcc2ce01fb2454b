//! The OpenAPI document: what the handlers say of themselves, and what is true of them all.

use std::sync::LazyLock;

use serde_json::{Value, json};
use utoipa::OpenApi;

use super::reply::{Refusal, Reply, Routes};
use super::{polls, routes, triggers};
use hookhaul_control::deliveries::StatusFilter;
use hookhaul_control::timeseries::Interval;
use hookhaul_shared::error::Code;
use hookhaul_shared::input::Moment;

#[derive(OpenApi)]
#[openapi(info(
    title = "Hookhaul",
    description = "Publish events, manage endpoints, and see what became of each delivery."
))]
#[openapi(components(schemas(Refusal, Moment, StatusFilter, Interval)))]
struct Shell;

const REFUSALS: [(Code, &str); 8] = [
    (Code::InvalidRequest, "The request is malformed or breaks a rule."),
    (Code::Unauthorized, "The API key is missing or wrong."),
    (Code::Forbidden, "The key's scope does not allow this."),
    (Code::NotFound, "There is no such thing, or the key is bound to another app."),
    (Code::Conflict, "The present state does not allow this."),
    (Code::PayloadTooLarge, "The body or a payload is too large."),
    (Code::QuotaExceeded, "The app is over its quota. Try again after `Retry-After`."),
    (Code::Unavailable, "Try again after `Retry-After`."),
];

pub static DOCUMENT: LazyLock<Value> = LazyLock::new(|| {
    let mut document = json!(Shell::openapi().merge_from(
        routes::managing().merge(triggers::routes()).merge(polls::routes()).merge(self::routes()).into_openapi()
    ));
    document["security"] = json!([{ "key": [] }]);
    document["components"]["securitySchemes"] = json!({ "key": { "type": "http", "scheme": "bearer" } });
    for (path, methods) in document["paths"].as_object_mut().into_iter().flatten() {
        methods.as_object_mut().into_iter().flatten().for_each(|(method, operation)| complete(path, method, operation));
    }
    document
});

fn complete(path: &str, method: &str, operation: &mut Value) {
    let in_path = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let in_path =
        in_path.map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }));
    let declared = operation["parameters"].as_array().cloned().unwrap_or_default();
    let once = (method == "post" && !path.ends_with("/poll")).then(|| {
        let description = "The same key again gets the first answer.";
        json!({ "name": "Idempotency-Key", "in": "header", "required": false, "description": description, "schema": { "type": "string" } })
    });
    operation["parameters"] = in_path.chain(declared).chain(once).collect();

    let responses = &mut operation["responses"];
    responses["200"]["description"] = "Done.".into();
    let content = json!({ "application/json": { "schema": { "$ref": "#/components/schemas/Refusal" } } });
    let is_possible = |code| match code {
        Code::QuotaExceeded => path.contains("/trigger"),
        _ => !["/health", "/openapi.json"].contains(&path),
    };
    for (code, description) in REFUSALS.into_iter().filter(|(code, _)| is_possible(*code)) {
        responses[code.status().as_str()] = json!({ "description": description, "content": content });
    }
}

pub(super) fn routes() -> Routes {
    Routes::new().routes(utoipa_axum::routes!(get_openapi))
}

/// Read this document
#[utoipa::path(get, path = "/openapi.json", tag = "Service", security(()), responses((status = OK, body = Object)))]
async fn get_openapi() -> Reply<&'static Value> {
    Reply(Ok(&DOCUMENT))
}
