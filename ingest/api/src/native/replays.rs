use hookhaul_shared::model::ReplayId;
use utoipa_axum::routes;

use super::reply::Reply;
use super::reply::Routes;
use crate::extract::{Id, Input, Query};
use hookhaul_control::access::{Access, Resend, View};
use hookhaul_control::page::{Page, Paging};
use hookhaul_control::replays::{self, NewReplay, ReplayAnswer, ReplayTask};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_replays, create_replay))
        .routes(routes!(get_replay))
        .routes(routes!(cancel_replay))
}

/// List replay tasks
#[utoipa::path(
    get, path = "/webhooks/apps/{app_slug}/deliveries/replay", tag = "Replays",
    params(Paging), responses((status = OK, body = Page<ReplayTask>))
)]
async fn list_replays(app: Access<View>, Query(paging): Query<Paging>) -> Reply<Page<ReplayTask>> {
    Reply(replays::list(&app, &paging).await)
}

/// Replay finished deliveries
///
/// Starts a paced task, which goes by time of acceptance, oldest first.
#[utoipa::path(
    post, path = "/webhooks/apps/{app_slug}/deliveries/replay", tag = "Replays",
    request_body = NewReplay, responses((status = OK, body = ReplayAnswer))
)]
async fn create_replay(app: Access<Resend>, Input(new): Input<NewReplay>) -> Reply<ReplayAnswer> {
    Reply(replays::create(&app, new).await)
}

/// Read a replay task
#[utoipa::path(
    get, path = "/webhooks/apps/{app_slug}/deliveries/replay/{task_id}", tag = "Replays",
    responses((status = OK, body = ReplayTask))
)]
async fn get_replay(app: Access<View>, Id(id): Id<ReplayId>) -> Reply<ReplayTask> {
    Reply(replays::get(&app, id).await)
}

/// Cancel a replay task
#[utoipa::path(
    post, path = "/webhooks/apps/{app_slug}/deliveries/replay/{task_id}/cancel", tag = "Replays",
    responses((status = OK, body = ReplayAnswer))
)]
async fn cancel_replay(app: Access<Resend>, Id(id): Id<ReplayId>) -> Reply<ReplayAnswer> {
    Reply(replays::cancel(&app, id).await)
}
