use axum::Json;
use hookhaul_control::access::{Administer, OpenApp, View};
use hookhaul_control::deliveries::AttemptTrigger;
use hookhaul_control::endpoints;
use hookhaul_control::svix::attempts::{self, AttemptFilter, MadeAttempt};
use hookhaul_control::svix::messages;
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::{AttemptId, EndpointId, Time};
use http::StatusCode;
use serde::Serialize;

use super::extract::{Path, Query, TheEndpoint, TheMessage};
use super::page::{Page, Paging};
use super::route::{Route, routes};
use super::wire::message::{Asked, MessageOut, Standing};

pub fn routes() -> Vec<Route> {
    routes! {
        "/app/{app}/attempt/endpoint/{endpoint}" => get list_attempts_of_endpoint;
        "/app/{app}/attempt/msg/{msg}" => get list_attempts_of_message;
        "/app/{app}/msg/{msg}/attempt" => get list_attempts_of_message;
        "/app/{app}/msg/{msg}/endpoint/{endpoint}/attempt" => get list_attempts_of_message;
        "/app/{app}/msg/{msg}/attempt/{attempt}" => get get_attempt;
        "/app/{app}/msg/{msg}/attempt/{attempt}/content" => delete expunge_answer;
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AttemptOut {
    id: String,
    msg_id: String,
    endpoint_id: String,
    url: String,
    response: String,
    response_status_code: i32,
    response_duration_ms: i32,
    trigger_type: u8,
    timestamp: Time,
    #[serde(flatten)]
    standing: Standing,
    #[serde(skip_serializing_if = "Option::is_none")]
    msg: Option<MessageOut>,
}

/// With the size of its message's payload.
async fn shown(app: &OpenApp, asked: &Asked, made: MadeAttempt) -> Result<(AttemptOut, usize)> {
    let MadeAttempt { id, message_id, endpoint_id, progress, attempt } = made;
    let (msg, bytes) = match asked.with_message {
        true => Some(asked.shown(app, messages::get(app, id.delivery.event()).await?).await?.sized()).unzip(),
        false => (None, None),
    };
    let response = attempt.response_body.or(attempt.error).unwrap_or_default();
    let shown = AttemptOut {
        id: id.to_string(),
        msg_id: message_id,
        endpoint_id,
        url: attempt.url.unwrap_or_default(),
        response: if asked.with_content { response } else { "{}".to_owned() },
        response_status_code: attempt.http_status_code.unwrap_or(0),
        response_duration_ms: attempt.response_time_ms,
        trigger_type: (attempt.trigger == Some(AttemptTrigger::Manual)).into(),
        timestamp: attempt.timestamp,
        standing: asked.standing(progress, None),
        msg,
    };
    Ok((shown, bytes.unwrap_or(0)))
}

fn take_filter(asked: &mut Asked, endpoint: Option<EndpointId>) -> AttemptFilter {
    let message = std::mem::take(&mut asked.filter);
    AttemptFilter { message, endpoint, progress: asked.progress, status_class: asked.status_class }
}

async fn list_attempts_of_endpoint(
    TheEndpoint(app, id): TheEndpoint<View>,
    mut asked: Asked,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<AttemptOut>>> {
    let (leaf, filter) = (paging.leaf_of_history(&asked.filter)?, take_filter(&mut asked, Some(id)));
    let rows = attempts::of_endpoint(&app, &filter, leaf.window).await?;
    leaf.page_of_payloads(rows, |made| made.id.to_string(), |made| shown(&app, &asked, made)).await
}

async fn list_attempts_of_message(
    TheMessage(app, message): TheMessage<View>,
    path: Path,
    mut asked: Asked,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<AttemptOut>>> {
    let endpoint = match path.find("endpoint").or(asked.endpoint.as_deref()) {
        Some(name) => Some(endpoints::resolve(&app, name).await?),
        None => None,
    };
    let (leaf, filter) = (paging.leaf_of_history(&asked.filter)?, take_filter(&mut asked, endpoint));
    let rows = attempts::of_message(&app, message.id, &filter, leaf.window).await?;
    leaf.page_of_payloads(rows, |made| made.id.to_string(), |made| shown(&app, &asked, made)).await
}

fn attempt_in(path: &Path) -> Result<AttemptId> {
    path.get("attempt").parse().map_err(|_| Error::not_found("attempt"))
}

async fn get_attempt(TheMessage(app, message): TheMessage<View>, path: Path, asked: Asked) -> Result<Json<AttemptOut>> {
    shown(&app, &asked, attempts::get(&app, message.id, attempt_in(&path)?).await?).await.map(|(shown, _)| Json(shown))
}

async fn expunge_answer(TheMessage(app, message): TheMessage<Administer>, path: Path) -> Result<StatusCode> {
    attempts::expunge(&app, message.id, attempt_in(&path)?).await.map(|()| StatusCode::NO_CONTENT)
}
