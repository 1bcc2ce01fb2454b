//! Background tasks: starting them, and seeing how far they are.

use axum::Json;
use hookhaul_control::access::{Access, Administer, Permit, Resend, View};
use hookhaul_control::svix::tasks::{self, NewResending, Task, TaskStatus};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::Moment;
use hookhaul_shared::model::EndpointId;
use hookhaul_shared::svix::TaskKind;
use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::extract::{Path, Query, TheApp, TheEndpoint};
use super::page::{Order, Page, Paging};
use super::route::{Route, routes};
use super::wire::message::{checked_class, progress_of};
use crate::extract::Input;

type Started = Result<(StatusCode, Json<Value>)>;

pub fn routes() -> Vec<Route> {
    routes! {
        "/app/{app}/endpoint/{endpoint}/recover" => post recover_failures;
        "/app/{app}/endpoint/{endpoint}/replay-missing" => post replay_missing;
        "/app/{app}/endpoint/{endpoint}/bulk-replay" => post replay_in_bulk;
        "/app/{app}/msg/expunge-all-contents" => post expunge_all_payloads;
        "/background-task" => get list_tasks;
        "/background-task/{task}" => get get_task;
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReplayIn {
    since: Moment,
    until: Option<Moment>,
    event_types: Option<Vec<String>>,
    channel: Option<String>,
    tag: Option<String>,
    status: Option<usize>,
    status_code_class: Option<i32>,
}

#[derive(Deserialize)]
struct TaskFilter {
    status: Option<TaskStatus>,
    task: Option<String>,
}

fn shown(Task { id, kind, status, count, completed_at }: Task) -> Value {
    let updated_at = completed_at.unwrap_or(id.time());
    json!({ "id": id.for_svix(), "task": kind, "status": status, "data": kind.data(count), "updatedAt": updated_at })
}

async fn start(app: &Access<Resend>, id: EndpointId, kind: TaskKind, input: ReplayIn) -> Started {
    let ReplayIn { since, until, event_types, channel, tag, status, status_code_class } = input;
    let (progress, status_class) =
        (progress_of("status", status)?, checked_class("statusCodeClass", status_code_class)?);
    let event_names = event_types.filter(|names| !names.is_empty());
    let new = NewResending { kind, since, until, event_names, channel, tag, progress, status_class };
    Ok((StatusCode::ACCEPTED, Json(shown(tasks::resend(app, id, new).await?))))
}

async fn recover_failures(TheEndpoint(app, id): TheEndpoint<Resend>, Input(input): Input<ReplayIn>) -> Started {
    start(&app, id, TaskKind::Recover, input).await
}

async fn replay_missing(TheEndpoint(app, id): TheEndpoint<Resend>, Input(input): Input<ReplayIn>) -> Started {
    start(&app, id, TaskKind::ReplayMissing, input).await
}

async fn replay_in_bulk(TheEndpoint(app, id): TheEndpoint<Resend>, Input(input): Input<ReplayIn>) -> Started {
    start(&app, id, TaskKind::BulkReplay, input).await
}

async fn expunge_all_payloads(TheApp(app): TheApp<Administer>) -> Started {
    Ok((StatusCode::ACCEPTED, Json(shown(tasks::purge(&app).await?))))
}

async fn list_tasks(
    permit: Permit<View>,
    Query(filter): Query<TaskFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<Value>>> {
    let leaf = paging.leaf(Order::Descending)?;
    let rows = tasks::list(&permit, filter.task.as_deref(), filter.status, leaf.window).await?;
    Ok(leaf.page(rows, |task| task.id.for_svix()).shown(shown))
}

async fn get_task(permit: Permit<View>, path: Path) -> Result<Json<Value>> {
    let id = path.get("task").parse().map_err(|_| Error::not_found("task"))?;
    Ok(Json(shown(tasks::get(&permit, id).await?)))
}
