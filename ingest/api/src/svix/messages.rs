//! Messages that have been accepted, and what became of them.

use std::collections::BTreeMap;

use axum::Json;
use bytes::Bytes;
use hookhaul_control::access::{Administer, Resend, View};
use hookhaul_control::endpoints;
use hookhaul_control::svix::deliveries::AtEndpoint;
use hookhaul_control::svix::{deliveries, event_types, messages};
use hookhaul_intake::Offer;
use hookhaul_shared::error::{Code, Result};
use hookhaul_shared::input::check_range;
use hookhaul_shared::model::EventOptions;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::extract::{Path, Query, TheApp, TheEndpoint, TheMessage};
use super::page::{Order, Page, Paging};
use super::route::{Route, routes};
use super::wire::endpoint;
use super::wire::message::{Asked, MessageOut, Standing, id_of};
use crate::extract::Input;

pub fn routes() -> Vec<Route> {
    routes! {
        "/app/{app}/msg" => get list_messages;
        "/app/{app}/msg/bulk-expunge" => post expunge_payloads;
        "/app/{app}/msg/{msg}" => get get_message;
        "/app/{app}/msg/{msg}/content" => delete expunge_payload;
        "/app/{app}/msg/{msg}/endpoint" => get list_destinations;
        "/app/{app}/msg/{msg}/endpoint/{endpoint}/resend" => post resend_message;
        "/app/{app}/endpoint/{endpoint}/msg" => get list_messages_of_endpoint;
        "/app/{app}/endpoint/{endpoint}/send-example" => post send_example;
    }
}

#[derive(Deserialize)]
struct Ids {
    #[serde(default)]
    ids: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Example {
    event_type: String,
    example_index: Option<usize>,
}

#[derive(Serialize)]
struct Destination {
    #[serde(flatten)]
    endpoint: Value,
    #[serde(flatten)]
    standing: Standing,
}

async fn list_messages(
    TheApp(app): TheApp<View>,
    asked: Asked,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<MessageOut>>> {
    let leaf = paging.leaf_of_history(&asked.filter)?;
    let (rows, app, asked) = (messages::list(&app, &asked.filter, leaf.window).await?, &app, &asked);
    leaf.page_of_payloads(rows, id_of, |message| async move { Ok(asked.shown(app, message).await?.sized()) }).await
}

async fn list_messages_of_endpoint(
    TheEndpoint(app, id): TheEndpoint<View>,
    asked: Asked,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<MessageOut>>> {
    let leaf = paging.leaf_of_history(&asked.filter)?;
    let rows = deliveries::of_endpoint(&app, id, (&asked.filter, asked.progress), leaf.window).await?;
    let (app, asked) = (&app, &asked);
    let show = |row: AtEndpoint| async move {
        let mut message = asked.shown(app, row.message).await?;
        message.standing = Some(asked.standing(row.progress, row.next_attempt));
        Ok(message.sized())
    };
    leaf.page_of_payloads(rows, |row| id_of(&row.message), show).await
}

async fn get_message(TheMessage(app, message): TheMessage<View>, asked: Asked) -> Result<Json<MessageOut>> {
    asked.shown(&app, message).await.map(Json)
}

async fn list_destinations(
    TheMessage(app, message): TheMessage<View>,
    asked: Asked,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<Destination>>> {
    let leaf = paging.leaf(Order::Ascending)?;
    let page =
        leaf.page(deliveries::of_message(&app, message.id, leaf.window).await?, |row| endpoint::id_of(&row.endpoint));
    Ok(page.shown(|row| Destination {
        standing: asked.standing(row.progress, row.next_attempt),
        endpoint: endpoint::shown(row.endpoint),
    }))
}

async fn expunge_payload(TheMessage(app, message): TheMessage<Administer>) -> Result<StatusCode> {
    messages::expunge(&app, &[message.id]).await.map(|()| StatusCode::NO_CONTENT)
}

async fn expunge_payloads(
    TheApp(app): TheApp<Administer>,
    Input(Ids { ids: names }): Input<Ids>,
) -> Result<Json<Value>> {
    check_range("ids", names.len(), 0..=1000)?;
    let (mut ids, mut results) = (Vec::new(), BTreeMap::new());
    for name in names {
        let found = match messages::resolve(&app, &name).await {
            Err(error) if error.code == Code::NotFound => None,
            found => Some(found?.id),
        };
        results.insert(name, found.map_or("not-found", |_| "expunged"));
        ids.extend(found);
    }
    messages::expunge(&app, &ids).await?;
    Ok(Json(json!({ "results": results })))
}

/// The libraries fail on an answer with no body.
async fn resend_message(TheMessage(app, message): TheMessage<Resend>, path: Path) -> Result<(StatusCode, Json<Value>)> {
    deliveries::resend(&app, message.id, endpoints::resolve(&app, path.get("endpoint")).await?).await?;
    Ok((StatusCode::ACCEPTED, Json(json!({}))))
}

async fn send_example(
    TheEndpoint(app, id): TheEndpoint<Resend>,
    asked: Asked,
    Input(input): Input<Example>,
) -> Result<Json<MessageOut>> {
    let payload = event_types::example(&app, &input.event_type, input.example_index.unwrap_or(0)).await?;
    let payload = Bytes::from(payload.get().to_owned());
    let offer = Offer::of_bytes(&app.service.settings, input.event_type, payload, None, EventOptions::default())?;
    let message = messages::get(&app, messages::publish_example(&app, id, offer).await?).await?;
    asked.shown(&app, message).await.map(Json)
}
