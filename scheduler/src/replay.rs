//! Replays, a page at a time. A page is committed with the task's cursor, so a restart neither skips
//! nor repeats a delivery, and a cancellation takes effect between two pages.

use std::collections::BTreeMap;
use std::time::Duration;

use hookhaul_shared::context::Context;
use hookhaul_shared::model::{AppId, DeliveryId, EndpointNumber, EventId, ReplayId};
use hookhaul_shared::store::selection::{FOLLOWED, Selected, Selection};
use hookhaul_shared::store::transitions::{self, Requeued};
use hookhaul_shared::store::{self, Json, NoColumns, Statement, Transaction, column, outbox};
use hookhaul_shared::svix::news::{self, News};
use hookhaul_shared::{row, sql};
use serde_json::{Value, json};

use crate::chores::Progress;

pub const TICK: Duration = Duration::from_millis(100);
const LARGEST_PAGE: usize = 1000;

row! {
    struct Task {
        id: ReplayId,
        app_id: AppId,
        selection: Json<Value>,
        rate_per_second: i32,
        last_delivery_id: Option<DeliveryId>,
    }
}

row! {
    struct Totals {
        total_count: i64,
        replayed_count: i64,
        failed_count: i64,
    }
}

const NEXT_DUE: Statement<Task> = sql!(Task => "
    SELECT id, app_id, selection, rate_per_second, last_delivery_id FROM replays
    WHERE completed_at IS NULL AND next_page_at <= now() AND (SELECT deleted_at IS NULL FROM apps WHERE id = app_id)
    ORDER BY next_page_at LIMIT 1 FOR UPDATE SKIP LOCKED");

/// The pace is kept from page to page, but time lost to an outage is not made up in a burst.
const ADVANCE: Statement<Totals> = sql!(Totals => "
    UPDATE replays SET
        replayed_count = replayed_count + $2, failed_count = failed_count + $3,
        last_delivery_id = coalesce($4, last_delivery_id),
        next_page_at = greatest(next_page_at, now() - make_interval(secs => $7)) + make_interval(secs => $5),
        started_at = coalesce(started_at, now()),
        status = CASE WHEN $6 THEN 'completed' ELSE 'running' END,
        completed_at = CASE WHEN $6 THEN now() END
    WHERE id = $1
    RETURNING total_count, replayed_count, failed_count");

const NOTE_PAGE: Statement<NoColumns> =
    sql!("INSERT INTO replay_pages (replay_id, taken_before, delivery_ids) VALUES ($1, $2, $3)");

pub async fn advance(context: &Context) -> anyhow::Result<Progress> {
    const ANY_DUE: Statement<NoColumns> =
        sql!("SELECT FROM replays WHERE completed_at IS NULL AND next_page_at <= now() LIMIT 1");
    if context.database.query_opt(ANY_DUE, &[]).await?.is_none() {
        return Ok(Progress::Done);
    }
    let search = context.database.search_on_primary();
    let transaction = search.primary().await?;
    let Some(task) = transaction.query_opt(NEXT_DUE, &[]).await? else { return Ok(Progress::Done) };
    let (id, app, rate) = (task.id, task.app_id, f64::from(task.rate_per_second));
    let Ok(selection) = serde_json::from_value::<Selection>(task.selection.0) else {
        tracing::error!(task_id = %id, "cannot read a replay; it is put off, so that the others go on");
        transaction
            .execute(sql!("UPDATE replays SET next_page_at = now() + interval '1 minute' WHERE id = $1"), &[&id])
            .await?;
        search.commit().await?;
        return Ok(Progress::More);
    };
    let size = ((rate * TICK.as_secs_f64()) as usize).clamp(1, LARGEST_PAGE);
    let after = task.last_delivery_id.unwrap_or(DeliveryId::MIN);

    // One more than a page shows whether this is the last.
    let mut page = selection.page(&search, app, after, size + 1).await?;
    let completed = page.len() <= size;
    page.truncate(size);
    let requeued = requeue(transaction, app, &page).await?;
    let (replayed, failed) = (requeued.len() as i64, (page.len() - requeued.len()) as i64);
    let (last, pause) = (page.last().map(|last| last.id), size as f64 / rate);
    let totals = transaction
        .query_one(ADVANCE, &[&id, &replayed, &failed, &last, &pause, &completed, &TICK.as_secs_f64()])
        .await?;
    let taken_before = totals.replayed_count + totals.failed_count - page.len() as i64;
    page.truncate((FOLLOWED - taken_before).max(0) as usize);
    if !page.is_empty() {
        transaction.execute(NOTE_PAGE, &[&id, &taken_before, &column(&page, |taken| taken.id)]).await?;
    }
    if completed {
        let Totals { total_count: total, replayed_count: replayed, failed_count: failed } = totals;
        let payload =
            json!({ "task_id": id, "total_count": total, "replayed_count": replayed, "failed_count": failed });
        outbox::raise(transaction, "replay.completed", &[(app, payload)]).await?;
        if let Selection::ForEndpoint(resending) = &selection {
            news::raise(transaction, &[News::of_task(app, id, resending.kind, replayed)]).await?;
        }
    }
    search.commit().await?;
    context.tickets.send(requeued);
    Ok(Progress::More)
}

async fn requeue(transaction: &Transaction, app: AppId, page: &[Selected]) -> store::Result<Requeued> {
    let (mut finished, mut missed) = (Vec::new(), BTreeMap::<EndpointNumber, Vec<EventId>>::new());
    for Selected { id, missed: was_missed } in page {
        if *was_missed {
            missed.entry(id.endpoint_number()).or_default().push(id.event());
        } else {
            finished.push(*id);
        }
    }
    let mut requeued = transitions::requeue(transaction, app, &finished).await?;
    for (endpoint, events) in missed {
        requeued.extend(transitions::make_missed(transaction, app, endpoint, &events).await?);
    }
    Ok(requeued)
}
