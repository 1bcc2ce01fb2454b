//! Replay tasks: made and watched here, and carried out by the scheduler.

use crate::change::change;
use hookhaul_shared::model::{DeliveryId, EndpointId, ReplayId, ReplayStatus, Status, Time};
use hookhaul_shared::store::audit::Entry;
use hookhaul_shared::store::selection::{Criteria, Selection};
use hookhaul_shared::store::{Json, NoColumns, Statement};
use hookhaul_shared::{row, sql};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::access::{Access, OpenApp, Resend};
use crate::deliveries::StatusFilter;
use crate::endpoints;
use crate::page::{Listing, Page, Paging, listing};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::{Moment, check_event_name, check_idempotency_key, check_range, period};

const MOST_IDS: usize = 10_000;
const MOST_UNFINISHED: i64 = 100;

/// Give `delivery_ids` or `start_date`; the ids win if both are there.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"start_date": "2026-01-02T00:00:00Z", "status": "permanently_failed"}))]
pub struct NewReplay {
    pub delivery_ids: Option<Vec<DeliveryId>>,
    pub start_date: Option<Moment>,
    pub end_date: Option<Moment>,
    /// By default every finished delivery, the delivered ones too.
    pub status: Option<StatusFilter>,
    pub event_name: Option<String>,
    pub endpoint_id: Option<EndpointId>,
    /// Also send the events that came while an endpoint was disabled, whatever `status` says.
    pub include_missed: Option<bool>,
    /// 100 by default.
    #[schema(minimum = 1, maximum = 1_000_000)]
    pub rate_per_second: Option<i32>,
    /// The same key again returns the first task.
    pub idempotency_key: Option<String>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Recovery {
    pub since: Moment,
    /// 100 by default.
    #[schema(minimum = 1, maximum = 1_000_000)]
    pub rate_per_second: Option<i32>,
    /// Only count.
    pub dry_run: Option<bool>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ReplayAnswer {
    /// The task's status, or `dry_run`.
    pub status: String,
    pub message: String,
    pub task_id: Option<ReplayId>,
    pub total_count: i64,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ReplayTask {
    pub task_id: ReplayId,
    pub app_slug: String,
    pub status: ReplayStatus,
    pub rate_per_second: i32,
    pub total_count: i64,
    pub processed: i64,
    /// Deliveries put back in line. What then became of them is in their own status.
    pub replayed_count: i64,
    /// Deliveries that could not be: unknown, unfinished, erased, or of a deleted endpoint.
    pub failed_count: i64,
    pub last_delivery_id: Option<DeliveryId>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub started_at: Option<Time>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub completed_at: Option<Time>,
    /// None if it was given ids.
    #[serde(skip)]
    pub criteria: Option<Criteria>,
}

row! {
    struct Stored {
        id: ReplayId,
        status: ReplayStatus,
        rate_per_second: i32,
        total_count: i64,
        replayed_count: i64,
        failed_count: i64,
        last_delivery_id: Option<DeliveryId>,
        started_at: Option<Time>,
        completed_at: Option<Time>,
        criteria: Option<Json<Criteria>>,
    }
}

const REPLAYS: &str = "
    SELECT id, status, rate_per_second, total_count, replayed_count, failed_count, last_delivery_id, started_at, completed_at,
           selection -> 'matching' AS criteria
    FROM replays WHERE app_id = $1";

impl Stored {
    fn shown(self, app: &OpenApp) -> ReplayTask {
        ReplayTask {
            task_id: self.id,
            app_slug: app.slug.clone(),
            status: self.status,
            rate_per_second: self.rate_per_second,
            total_count: self.total_count,
            processed: self.replayed_count + self.failed_count,
            replayed_count: self.replayed_count,
            failed_count: self.failed_count,
            last_delivery_id: self.last_delivery_id,
            created_at: self.id.time(),
            started_at: self.started_at,
            completed_at: self.completed_at,
            criteria: self.criteria.map(|criteria| criteria.0),
        }
    }
}

impl ReplayTask {
    fn answer(&self, message: String) -> ReplayAnswer {
        ReplayAnswer {
            status: self.status.to_string(),
            message,
            task_id: Some(self.task_id),
            total_count: self.total_count,
        }
    }
}

pub async fn list(app: &OpenApp, paging: &Paging) -> Result<Page<ReplayTask>> {
    Listing { default_limit: 20, ..listing!(Stored, 1, REPLAYS) }
        .page(&app.database, &[&app.id], paging, |stored| Ok(stored.shown(app)))
        .await
}

pub async fn get(app: &OpenApp, id: ReplayId) -> Result<ReplayTask> {
    let stored = app.database.query_opt(sql!(Stored => REPLAYS, " AND id = $2"), &[&app.id, &id]).await?;
    Ok(stored.ok_or_else(|| Error::not_found("replay task"))?.shown(app))
}

/// What the task has already put back in line is still sent.
pub async fn cancel(app: &Access<Resend>, id: ReplayId) -> Result<ReplayAnswer> {
    const CANCEL: Statement<NoColumns> = sql!(
        "UPDATE replays SET status = 'cancelled', completed_at = now() WHERE id = $1 AND app_id = $2 AND completed_at IS NULL"
    );
    let change = change(app).await?;
    match change.execute(CANCEL, &[&id, &app.id]).await? {
        0 => {
            drop(change);
            app.database.connection().await?.confirm_earlier_commits().await?;
        }
        _ => change.commit(Entry::new("replay.cancelled").of(id)).await?,
    }
    let task = get(app, id).await?;
    if task.status == ReplayStatus::Completed {
        return Err(Error::conflict("the replay has already completed"));
    }
    Ok(task.answer(format!("cancelled after {} of {} deliveries", task.processed, task.total_count)))
}

pub async fn create(app: &Access<Resend>, new: NewReplay) -> Result<ReplayAnswer> {
    check_idempotency_key(new.idempotency_key.as_deref())?;
    let rate = checked_rate(new.rate_per_second)?;
    let key = new.idempotency_key.clone();
    start(app, &selection(app, new).await?, rate, key).await
}

/// How many deliveries it would take now.
pub async fn count(app: &OpenApp, new: NewReplay) -> Result<i64> {
    Ok(selection(app, new).await?.count(&app.database.search().await?, app.id).await?)
}

async fn selection(app: &OpenApp, new: NewReplay) -> Result<Selection> {
    Ok(match (new.delivery_ids, new.start_date) {
        (Some(mut ids), _) if (1..=MOST_IDS).contains(&ids.len()) => {
            ids.sort();
            ids.dedup();
            Selection::Ids(ids)
        }
        (Some(_), _) => return Err(Error::invalid("delivery_ids", format!("must hold from 1 to {MOST_IDS} ids"))),
        (None, None) => return Err(Error::invalid("start_date", "is required unless `delivery_ids` is given")),
        (None, start) => {
            new.event_name.iter().try_for_each(|name| check_event_name("event_name", name))?;
            if let Some(endpoint) = new.endpoint_id {
                endpoints::get(app, endpoint).await.map_err(|error| error.of_field("endpoint_id"))?;
            }
            Selection::Matching(Criteria {
                statuses: StatusFilter::finished(new.status)?.to_vec(),
                event_name: new.event_name,
                endpoint: new.endpoint_id,
                include_missed: new.include_missed.unwrap_or(false),
                lacking_only: false,
                ..all_failures_and_misses(app, period(start, new.end_date, "end_date")?).await?
            })
        }
    })
}

/// Reactivates an endpoint, and replays what it failed to take or missed. Nothing delivered is sent again.
pub async fn recover(app: &Access<Resend>, endpoint: EndpointId, recovery: Recovery) -> Result<ReplayAnswer> {
    let (rate, dry_run) = (checked_rate(recovery.rate_per_second)?, recovery.dry_run == Some(true));
    if dry_run { endpoints::get(app, endpoint).await } else { endpoints::activate(app, endpoint).await }?;
    let criteria = all_failures_and_misses(app, period(Some(recovery.since), None, "since")?).await?;
    let selection = Selection::Matching(Criteria { endpoint: Some(endpoint), ..criteria });
    if !dry_run {
        return start(app, &selection, rate, None).await;
    }
    let total_count = selection.count(&app.database.search().await?, app.id).await?;
    Ok(ReplayAnswer {
        status: "dry_run".to_owned(),
        message: format!("would replay {total_count} deliveries"),
        task_id: None,
        total_count,
    })
}

fn checked_rate(given: Option<i32>) -> Result<i32> {
    check_range("rate_per_second", given.unwrap_or(100), 1..=1_000_000)
}

pub(crate) async fn all_failures_and_misses(app: &OpenApp, (since, until): (Time, Time)) -> Result<Criteria> {
    let now = app.database.now().await?;
    let until = until.min(now.max(chrono::Utc::now()));
    Ok(Criteria {
        since,
        until,
        finished_by: now,
        statuses: Status::GIVEN_UP.to_vec(),
        event_name: None,
        endpoint: None,
        include_missed: true,
        lacking_only: true,
    })
}

pub(crate) async fn start(
    app: &Access<Resend>,
    selection: &Selection,
    rate: i32,
    key: Option<String>,
) -> Result<ReplayAnswer> {
    const INSERT: Statement<NoColumns> = sql!("
        INSERT INTO replays (id, app_id, idempotency_key, selection, rate_per_second, total_count)
        SELECT $1, $2, $3, $4, $5, $6 WHERE (SELECT count(*) FROM replays WHERE app_id = $2 AND completed_at IS NULL) < $7
        ON CONFLICT DO NOTHING");
    const FIND: Statement<Stored> = sql!(Stored => REPLAYS, " AND (id = $2 OR idempotency_key = $3)");
    let total = selection.count(&app.database.search().await?, app.id).await?;
    let (id, change) = (ReplayId::mint(), change(app).await?);
    match change.execute(INSERT, &[&id, &app.id, &key, &Json(selection), &rate, &total, &MOST_UNFINISHED]).await? {
        0 => drop(change),
        _ => change.commit(Entry::new("replay.created").of(id).with(&json!({ "total_count": total }))).await?,
    }
    let stored = app.database.query_opt(FIND, &[&app.id, &id, &key]).await?.ok_or_else(|| {
        Error::conflict(format!("the app has {MOST_UNFINISHED} unfinished replays; wait, or cancel some"))
    })?;
    let task = stored.shown(app);
    Ok(task.answer(format!("replaying {} deliveries at up to {} a second", task.total_count, task.rate_per_second)))
}
