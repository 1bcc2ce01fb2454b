//! The OpenAPI document as a page.

mod calls;

use std::collections::BTreeMap;

use axum::response::Response;
use axum::routing::get;
use maud::{Markup, html};
use serde_json::Value;

use self::calls::{curl, scopes};
use crate::routes::Routes;
use crate::view::form::Form;
use crate::view::json::json;
use crate::view::parts::{Tone, badge, card, code, empty, heading, table};
use crate::visit::Visit;
use hookhaul_api::native::openapi::DOCUMENT;

pub fn routes() -> Routes {
    Routes::new().route("/reference", get(show))
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// Text, with what stands between backticks as code.
fn prose(text: &Value) -> Markup {
    html! {
        @for (index, part) in text.as_str().unwrap_or_default().split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

async fn show(visit: Visit) -> Response {
    let mut groups: BTreeMap<&str, Vec<(&str, &str, &Value)>> = BTreeMap::new();
    let search = visit.fields.text("search").to_lowercase();
    let is_sought = |text: String| search.split_whitespace().all(|word| text.to_lowercase().contains(word));
    for (path, methods) in members(&DOCUMENT["paths"]) {
        let words = |method: &str, it: &Value| {
            format!("{method} {path} {} {} {}", it["tags"], it["summary"], it["description"])
        };
        for (method, operation) in members(methods).filter(|(method, it)| is_sought(words(method, it))) {
            groups
                .entry(operation["tags"][0].as_str().unwrap_or_default())
                .or_default()
                .push((method, path, operation));
        }
    }
    let (service, about) =
        (&visit.frame.service, "Success is 200, and every error is a Refusal. This is /openapi.json as a page.");
    let body = html! {
        (heading("API reference", about, html! {}))
        (card("Before you start", html! {
            p {
                "The samples need a key in " code { "HOOKHAUL_API_KEY" } ", and the base URL in " code { "HOOKHAUL_URL" } "."
                @if service.settings.portal_listen.is_some() { " That is the service's private address, not the portal's own." }
            }
            @if service.settings.portal_listen.is_none() { (code(&format!("export HOOKHAUL_URL={}", service.public_url))) }
        }))
        form.inline.search action="reference" role="search" {
            (Form::of(visit.fields.clone()).text_like("search", "Find a route", "", "rotate secret"))
            button { "Find" }
        }
        @if groups.is_empty() { (empty("No route matches", html! { a.button href="reference" { "Show them all" } })) }
        @for (tag, operations) in groups {
            (card(tag, html! { @for (method, path, described) in operations { (operation(&visit, method, path, described)) } }))
        }
        (card("Types", html! {
            @for (name, schema) in members(&DOCUMENT["components"]["schemas"]).filter(|(_, schema)| is_object(schema)) {
                details.entry { summary { code { (name) } } div id=(name) { (definition(&visit, schema)) } }
            }
        }))
    };
    visit.page("API reference", body)
}

fn operation(visit: &Visit, method: &str, path: &str, operation: &Value) -> Markup {
    let tone = match method {
        "get" => Tone::Busy,
        "delete" => Tone::Bad,
        _ => Tone::Good,
    };
    let schema_of = |part: &Value| part["content"]["application/json"].get("schema").map(|schema| kind(visit, schema));
    let options = items(&operation["parameters"]).filter(|parameter| parameter["in"] != "path").map(|parameter| {
        vec![
            html! { code { (prose(&parameter["name"])) } },
            kind(visit, &parameter["schema"]),
            prose(&parameter["description"]),
        ]
    });
    let options: Vec<_> = options.collect();
    html! {
        details.entry {
            summary { (badge(tone, &method.to_uppercase())) code { (path) } " " span.muted { (prose(&operation["summary"])) } }
            p { (prose(&operation["description"])) }
            p.scopes { "Key: " (scopes(method, path, operation)) }
            @if let Some(body) = schema_of(&operation["requestBody"]) { p { "Takes " (body) } }
            @if let Some(body) = schema_of(&operation["responses"]["200"]) { p { "Returns " (body) } }
            @if !options.is_empty() { (table(&["Parameter", "Type", "~Meaning"], options)) }
            (code(&curl(method, path, operation)))
        }
    }
}

fn is_object(schema: &Value) -> bool {
    schema["type"] == "object" || schema.get("allOf").is_some()
}

fn definition(visit: &Visit, schema: &Value) -> Markup {
    let fields = members(&schema["properties"]).map(|(name, field)| {
        let is_required = items(&schema["required"]).any(|required| required == name);
        vec![
            html! { code { (name) } @if !is_required { span.muted { "?" } } },
            kind(visit, field),
            prose(&field["description"]),
        ]
    });
    html! {
        @if let Some(about) = schema.get("description") { p { (prose(about)) } }
        @if schema.get("$ref").is_some() { p { "All of " (kind(visit, schema)) ", and:" } }
        @for part in items(&schema["allOf"]) { (definition(visit, part)) }
        @if schema.get("properties").is_some() { (table(&["Field", "Type", "~Meaning"], fields)) }
        @for (name, field) in members(&schema["properties"]).filter(|(_, field)| is_nameless(&field["items"])) {
            p { "Each of " code { (name) } ":" }
            (definition(visit, &field["items"]))
        }
        @if let Some(example) = schema.get("example") { (json(&example.to_string())) }
    }
}

/// The items of a page are written out in the document, though most have a name too.
fn name_of(schema: &Value) -> Option<&'static String> {
    members(&DOCUMENT["components"]["schemas"]).find(|(_, named)| *named == schema).map(|(name, _)| name)
}

fn is_nameless(schema: &Value) -> bool {
    (schema.get("properties").is_some() || schema.get("allOf").is_some()) && name_of(schema).is_none()
}

/// A type in a few words, with a link where it has fields.
fn kind(visit: &Visit, schema: &Value) -> Markup {
    if let Some(name) = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()) {
        let named = &DOCUMENT["components"]["schemas"][name];
        return if is_object(named) {
            html! { a href=(visit.frame.anchor(name)) { (name) } }
        } else {
            kind(visit, named)
        };
    }
    if let Some(name) = name_of(schema).filter(|_| is_object(schema)) {
        return html! { a href=(visit.frame.anchor(name)) { (name) } };
    }
    if is_nameless(&schema["items"]) {
        return html! { "list, described below" };
    }
    if let Some(inner) = schema.get("items") {
        return html! { "list of " (kind(visit, inner)) };
    }
    let choices = items(&schema["oneOf"]).filter(|choice| choice["type"] != "null").map(|choice| kind(visit, choice));
    let words = items(&schema["enum"]).map(|word| html! { code { (prose(word)) } });
    let choices: Vec<Markup> = choices.chain(words).collect();
    html! {
        @if choices.is_empty() { (schema["type"].as_str().or(schema["type"][0].as_str()).unwrap_or("any")) }
        @for (index, choice) in choices.iter().enumerate() { @if index > 0 { ", " } (choice) }
    }
}
