//! One event for every active app: made and watched here, and carried out by intake.

use hookhaul_intake::broadcasts::AUDIENCE;
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::check_event_name;
use hookhaul_shared::model::{BUILT_IN_APP, BroadcastId, EventOptions, ReplayStatus, Time};
use hookhaul_shared::store::audit::Entry;
use hookhaul_shared::store::{Json, Statement, format};
use hookhaul_shared::{row, sql};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::access::{Broadcast, Permit};
use crate::change::change;

const MOST_UNFINISHED: i64 = 100;

row! {
    #[derive(Serialize, ToSchema)]
    pub struct BroadcastTask {
        /// Also the idempotency key of each app's event.
        pub task_id: BroadcastId,
        pub event_name: String,
        pub status: ReplayStatus,
        /// The apps that were active when it was made.
        pub total_count: i64,
        pub accepted_count: i64,
        /// Apps that did not take it, as when it is not in a catalog that they validate against.
        pub refused_count: i64,
        #[schema(value_type = Option<String>, format = DateTime)]
        pub completed_at: Option<Time>,
    }
}

const SHOWN: &str = "
    id AS task_id, event_name, total_count, accepted_count, refused_count, completed_at,
    CASE WHEN completed_at IS NOT NULL THEN 'completed' WHEN last_app_id IS NULL THEN 'queued' ELSE 'running' END AS status";

pub async fn create(
    permit: &Permit<Broadcast>,
    name: &str,
    payload: &[u8],
    options: &EventOptions,
) -> Result<BroadcastTask> {
    const INSERT: Statement<BroadcastTask> = sql!(BroadcastTask => "
        INSERT INTO broadcasts (id, event_name, payload, options, total_count) SELECT $1, $3, $4, $5, (SELECT count(*)", AUDIENCE, ")
        WHERE (SELECT count(*) FROM broadcasts WHERE completed_at IS NULL) < $6 RETURNING", SHOWN);
    check_event_name("event_name", name)?;
    options.check(payload, permit.service.settings.max_payload_bytes)?;
    if let Some(option) = options.first_new_option()
        && !format::is_finished(&permit.service.database).await?
    {
        return Err(Error::needs_finish(option));
    }
    let (id, change) = (BroadcastId::mint(), change(permit).await?);
    let task =
        change.query_opt(INSERT, &[&id, &BUILT_IN_APP, &name, &payload, &Json(options), &MOST_UNFINISHED]).await?;
    let task =
        task.ok_or_else(|| Error::conflict(format!("{MOST_UNFINISHED} broadcasts are unfinished; wait for some")))?;
    change.commit(Entry::new("broadcast.created").of(id).with(&json!({ "event_name": name }))).await?;
    Ok(task)
}

pub async fn get(permit: &Permit<Broadcast>, id: BroadcastId) -> Result<BroadcastTask> {
    let find = sql!(BroadcastTask => "SELECT", SHOWN, " FROM broadcasts WHERE id = $1");
    permit.service.database.query_opt(find, &[&id]).await?.ok_or_else(|| Error::not_found("broadcast"))
}
