//! Removes payloads ahead of their events: those whose own time has run out, and all of an app's when it asks.

use hookhaul_shared::context::Context;
use hookhaul_shared::model::{AppId, EventId, ReplayId};
use hookhaul_shared::store::{self, Statement, transitions};
use hookhaul_shared::svix::TaskKind;
use hookhaul_shared::svix::news::{self, News};
use hookhaul_shared::{row, sql};

use crate::chores::Progress;

const PAGE: i64 = 500;

row! {
    struct Expired {
        app_id: AppId,
        events: Vec<EventId>,
    }
}

row! {
    struct Purge {
        id: ReplayId,
        app_id: AppId,
        events: Vec<EventId>,
    }
}

pub async fn run(context: &Context) -> anyhow::Result<Progress> {
    const ANY_DUE: Statement<bool> = sql!(bool => "
        SELECT EXISTS (SELECT FROM payload_expiries WHERE expires_at <= now()) OR EXISTS (SELECT FROM purges WHERE completed_at IS NULL)");
    if !context.database.query_one(ANY_DUE, &[]).await? {
        return Ok(Progress::Done);
    }
    Ok(Progress::more_if(expire(context).await? | purge(context).await?))
}

async fn expire(context: &Context) -> store::Result<bool> {
    const TAKE: Statement<Expired> = sql!(Expired => "
        WITH taken AS (
            DELETE FROM payload_expiries WHERE event_id = ANY(ARRAY(
                SELECT event_id FROM payload_expiries WHERE expires_at <= now() ORDER BY expires_at LIMIT $1 FOR UPDATE SKIP LOCKED))
            RETURNING app_id, event_id)
        SELECT app_id, array_agg(event_id) AS events FROM taken GROUP BY 1 ORDER BY 1");
    let (transaction, mut tickets) = (context.database.transaction().await?, Vec::new());
    let expired = transaction.query(TAKE, &[&PAGE]).await?;
    for Expired { app_id, events } in &expired {
        tickets.extend(transitions::expunge(&transaction, *app_id, events).await?.tickets);
    }
    transaction.commit().await?;
    context.tickets.send(tickets);
    Ok(!expired.is_empty())
}

/// The one that has had least goes next, so a large purge keeps no small one waiting.
async fn purge(context: &Context) -> store::Result<bool> {
    const NEXT: Statement<Purge> = sql!(Purge => "
        SELECT id, app_id, ARRAY(
            SELECT id FROM events WHERE app_id = purge.app_id AND id > coalesce(last_event_id, $1) AND id < purge.id ORDER BY id LIMIT $2) AS events
        FROM (SELECT id, app_id, last_event_id FROM purges WHERE completed_at IS NULL ORDER BY purged_count LIMIT 1 FOR UPDATE SKIP LOCKED) AS purge");
    const ADVANCE: Statement<i64> = sql!(i64 => "
        UPDATE purges SET last_event_id = $2, purged_count = purged_count + $3, completed_at = CASE WHEN $4 THEN now() END
        WHERE id = $1 RETURNING purged_count");
    let transaction = context.database.transaction().await?;
    let Some(Purge { id, app_id, events }) = transaction.query_opt(NEXT, &[&EventId::MIN, &PAGE]).await? else {
        return Ok(false);
    };
    let (expunged, is_last) =
        (transitions::expunge(&transaction, app_id, &events).await?, (events.len() as i64) < PAGE);
    let count = transaction.query_one(ADVANCE, &[&id, &events.last(), &expunged.count, &is_last]).await?;
    if is_last {
        news::raise(&transaction, &[News::of_task(app_id, id, TaskKind::Purge, count)]).await?;
    }
    transaction.commit().await?;
    context.tickets.send(expunged.tickets);
    Ok(true)
}
