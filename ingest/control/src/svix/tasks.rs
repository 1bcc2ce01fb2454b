//! Svix's background tasks: replays for one endpoint, and purges of an app's payloads. The scheduler carries them out.

use chrono::{TimeDelta, Utc};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::{Moment, check_text, period};
use hookhaul_shared::model::{EndpointId, ReplayId, Status, Time};
use hookhaul_shared::store::audit::Entry;
use hookhaul_shared::store::selection::Selection;
use hookhaul_shared::store::{NoColumns, Statement};
use hookhaul_shared::svix::resending::Resending;
use hookhaul_shared::svix::{Progress, TaskKind};
use hookhaul_shared::{keywords, row, sql};

use super::window::{BY_ID, Window};
use crate::access::{Access, Administer, Permit, Resend, View};
use crate::change::change;
use crate::{endpoints, replays};

const RATE_PER_SECOND: i32 = 200;
const LONGEST_RECOVERY: TimeDelta = TimeDelta::days(14);
const MOST_UNFINISHED_PURGES: i64 = 10;

keywords! {
    TaskStatus {
        Running = "running",
        Finished = "finished",
        Failed = "failed",
    }
}

row! {
    pub struct Task {
        pub id: ReplayId,
        pub kind: TaskKind,
        pub status: TaskStatus,
        /// The messages that it has dealt with so far.
        pub count: i64,
        pub completed_at: Option<Time>,
    }
}

/// Of the app `$1`, or of all.
const TASKS: &str = "
    SELECT id, kind, count, completed_at, status FROM (
        SELECT id, app_id, selection -> 'for_endpoint' ->> 'kind' AS kind, replayed_count AS count, completed_at,
               CASE status WHEN 'completed' THEN 'finished' WHEN 'cancelled' THEN 'failed' ELSE 'running' END AS status
        FROM replays WHERE selection ? 'for_endpoint'
        UNION ALL
        SELECT id, app_id, 'application.purge_content', purged_count, completed_at, CASE WHEN completed_at IS NULL THEN 'running' ELSE 'finished' END
        FROM purges) AS task
    WHERE ($1::uuid IS NULL OR app_id = $1)";

/// What a replay takes.
pub struct NewResending {
    pub kind: TaskKind,
    pub since: Moment,
    pub until: Option<Moment>,
    pub event_names: Option<Vec<String>>,
    pub channel: Option<String>,
    pub tag: Option<String>,
    pub progress: Option<Progress>,
    pub status_class: Option<i32>,
}

impl Task {
    fn started(id: ReplayId, kind: TaskKind) -> Self {
        Self { id, kind, status: TaskStatus::Running, count: 0, completed_at: None }
    }
}

pub async fn list(
    permit: &Permit<View>,
    kind: Option<&str>,
    status: Option<TaskStatus>,
    Window { past, ascending, limit }: Window<ReplayId>,
) -> Result<Vec<Task>> {
    let list = sql!(Task => TASKS, " AND ($5::text IS NULL OR kind = $5) AND ($6::text IS NULL OR status = $6)", BY_ID);
    let search = permit.service.database.search().await?;
    Ok(search.query(list, &[&permit.caller.app, &past, &ascending, &limit, &kind, &status]).await?)
}

pub async fn get(permit: &Permit<View>, id: ReplayId) -> Result<Task> {
    let found =
        permit.service.database.query_opt(sql!(Task => TASKS, " AND id = $2"), &[&permit.caller.app, &id]).await?;
    found.ok_or_else(|| Error::not_found("task"))
}

/// It leaves a disabled endpoint disabled, and what it queues for one is held.
pub async fn resend(app: &Access<Resend>, endpoint: EndpointId, new: NewResending) -> Result<Task> {
    let (endpoint, finished_by) = (endpoints::get(app, endpoint).await?, app.database.now().await?);
    let (since, until) = period(Some(new.since), new.until, "until")?;
    let (until, unsent) = (until.min(finished_by.max(Utc::now())), new.kind == TaskKind::ReplayMissing);
    if new.kind == TaskKind::Recover && until - since > LONGEST_RECOVERY + TimeDelta::minutes(1) {
        return Err(Error::invalid("since", "must be within 14 days of `until`; a bulk replay can go further"));
    }
    let texts = new.event_names.iter().flatten().map(|name| ("event_types", name));
    let texts =
        texts.chain(new.channel.iter().map(|name| ("channel", name))).chain(new.tag.iter().map(|tag| ("tag", tag)));
    texts.into_iter().try_for_each(|(field, text)| check_text(field, text, 256))?;
    let statuses = match (new.kind, new.progress) {
        (TaskKind::Recover, _) | (_, Some(Progress::Fail | Progress::Canceled)) => Status::GIVEN_UP,
        (_, Some(Progress::Success)) => &[Status::Delivered],
        (_, Some(Progress::Pending | Progress::Sending)) => &[],
        (_, None) => Status::FINISHED,
    };
    // A filter is not run on history, so of a subscription that has one, only what the endpoint missed is taken.
    let unfiltered = endpoint.config.subscriptions.into_iter().filter(|one| one.rules() == "{}");
    let resending = Resending {
        kind: new.kind,
        endpoint: endpoint.id,
        number: endpoint.number,
        since,
        until,
        finished_by,
        statuses: statuses.to_vec(),
        unsent,
        event_names: if unsent { Some(unfiltered.map(|one| one.event_name).collect()) } else { new.event_names },
        channels: if unsent { endpoint.config.spec.channels } else { Vec::from_iter(new.channel) },
        tag: new.tag.filter(|_| !unsent),
        status_class: new.status_class,
    };
    let started = replays::start(app, &Selection::ForEndpoint(resending), RATE_PER_SECOND, None).await?;
    Ok(Task::started(started.task_id.ok_or_else(|| Error::internal("a replay has no task"))?, new.kind))
}

/// Removes the payload of every event that the app has now.
pub async fn purge(app: &Access<Administer>) -> Result<Task> {
    const INSERT: Statement<NoColumns> = sql!("
        INSERT INTO purges (id, app_id) SELECT $1, $2 WHERE (SELECT count(*) FROM purges WHERE app_id = $2 AND completed_at IS NULL) < $3");
    let (id, change) = (ReplayId::mint(), change(app).await?);
    if change.execute(INSERT, &[&id, &app.id, &MOST_UNFINISHED_PURGES]).await? == 0 {
        return Err(Error::conflict(format!("the app has {MOST_UNFINISHED_PURGES} unfinished purges; wait for them")));
    }
    change.commit(Entry::new("payloads.purged").of(id)).await?;
    Ok(Task::started(id, TaskKind::Purge))
}
