//! Folds the tallies into counts by minute, hour and day, for each endpoint and each whole app. One
//! scheduler does it at a time, and nobody else writes a rollup.

use std::collections::BTreeMap;
use std::time::Duration;

use hookhaul_shared::context::Context;
use hookhaul_shared::model::{AppId, Counts, EndpointId, Span, Time};
use hookhaul_shared::store::{self, Json, NoColumns, Statement, TallyKey, Transaction, WHOLE_APP, column};
use hookhaul_shared::{row, sql};
use tokio::time::{Instant, sleep};

use crate::chores::Progress;

/// Of tallies in one statement.
const MOST_BYTES: i64 = 1 << 20;
const MOST_TALLIES: i64 = 2000;
/// Of endpoints' minutes in one transaction, which bounds the memory that it takes.
const MOST_KEYS: usize = 25_000;
const KEYS_PER_PAGE: usize = 500;
/// With the time to write, these two keep the rollups less than 10 s behind.
const LONGEST_TAKING: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(5);

type Key = (AppId, EndpointId, Span, Time);

row! {
    struct Taken {
        changes: Json<Vec<(TallyKey, Counts)>>,
        bytes: i64,
    }
}

const TAKE: Statement<Taken> = sql!(Taken => "
    WITH oldest AS (
        SELECT id, sum(pg_column_size(changes)) OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS before
        FROM (SELECT id, changes FROM tallies ORDER BY id LIMIT $1) AS first)
    DELETE FROM tallies WHERE id = ANY(ARRAY(SELECT id FROM oldest WHERE coalesce(before, 0) < $2::bigint))
    RETURNING changes, pg_column_size(changes)::bigint AS bytes");

const READ: Statement<Option<Json<Counts>>> = sql!(Option<Json<Counts>> => "
    SELECT (SELECT counts FROM rollups WHERE (app_id, endpoint_id, span, starts_at) = (key.app, key.endpoint, key.span, key.time))
    FROM unnest($1::uuid[], $2::uuid[], $3::text[], $4::timestamptz[]) WITH ORDINALITY AS key (app, endpoint, span, time, place)
    ORDER BY place");

const WRITE: Statement<NoColumns> = sql!(
    "
    INSERT INTO rollups (app_id, endpoint_id, span, starts_at, counts)
    SELECT * FROM unnest($1::uuid[], $2::uuid[], $3::text[], $4::timestamptz[], $5::json[])
    ON CONFLICT (app_id, endpoint_id, span, starts_at) DO UPDATE SET counts = excluded.counts"
);

pub async fn fold(context: &Context) -> anyhow::Result<Progress> {
    let transaction = context.database.transaction().await?;
    let our_turn = sql!(bool => "SELECT pg_try_advisory_xact_lock(hashtext('hookhaul rollups'))");
    if !transaction.query_one(our_turn, &[]).await? {
        return Ok(Progress::Done);
    }
    let began = Instant::now();
    let (mut by_minute, mut more) = (BTreeMap::new(), true);
    while more && by_minute.len() < MOST_KEYS && began.elapsed() < LONGEST_TAKING {
        more = take_tallies(&transaction, &mut by_minute).await?;
    }
    for page in Vec::from_iter(by_minute).chunks(KEYS_PER_PAGE) {
        add_to_rollups(&transaction, &mut Vec::from_iter(spread(page))).await?;
    }
    transaction.commit().await?;
    if !more {
        // A fold costs as much as the endpoints it touches, so with many of them it pays to let more add up.
        sleep((began.elapsed() * 10).min(LONGEST_REST)).await;
    }
    Ok(Progress::more_if(more))
}

/// Returns whether more may be waiting.
async fn take_tallies(transaction: &Transaction, by_minute: &mut BTreeMap<TallyKey, Counts>) -> anyhow::Result<bool> {
    let (mut tallies, mut bytes) = (0, 0);
    for tally in transaction.query_each(TAKE, &[&MOST_TALLIES, &MOST_BYTES]).await? {
        tallies += 1;
        let Ok(tally) = tally.inspect_err(|error| tracing::error!(%error, "left a tally out of the analytics")) else {
            continue;
        };
        bytes += tally.bytes;
        tally.changes.0.iter().for_each(|(key, counts)| by_minute.entry(*key).or_default().add(counts));
    }
    Ok(tallies == MOST_TALLIES || bytes >= MOST_BYTES)
}

fn spread(by_minute: &[(TallyKey, Counts)]) -> BTreeMap<Key, Counts> {
    let mut changes: BTreeMap<Key, Counts> = BTreeMap::new();
    for (key, counts) in by_minute {
        for &span in Span::ALL {
            let starts_at = span.floor(key.time());
            changes.entry((key.app, key.endpoint, span, starts_at)).or_default().add(counts);
            if key.endpoint != WHOLE_APP {
                changes.entry((key.app, WHOLE_APP, span, starts_at)).or_default().add_deliveries(counts);
            }
        }
    }
    changes
}

async fn add_to_rollups(transaction: &Transaction, changes: &mut [(Key, Counts)]) -> store::Result<()> {
    let (apps, endpoints) = (column(&*changes, |(key, _)| key.0), column(&*changes, |(key, _)| key.1));
    let (spans, times) = (column(&*changes, |(key, _)| key.2), column(&*changes, |(key, _)| key.3));
    let stored = transaction.query(READ, &[&apps, &endpoints, &spans, &times]).await?;
    for ((_, counts), stored) in changes.iter_mut().zip(stored) {
        if let Some(Json(mut total)) = stored {
            total.add(counts);
            *counts = total;
        }
    }
    let totals = column(&*changes, |(_, counts)| Json(counts));
    transaction.execute(WRITE, &[&apps, &endpoints, &spans, &times, &totals]).await.map(drop)
}
