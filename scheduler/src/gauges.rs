//! Counts for the gauges, taken ahead of time so that a scrape runs no query.

use std::time::Duration;

use hookhaul_shared::context::Context;
use hookhaul_shared::store::Statement;
use hookhaul_shared::{row, sql};
use tokio::time::sleep;

use crate::chores::Progress;
use crate::metrics::METRICS;

row! {
    struct Counted {
        unfinished: i64,
        held: i64,
        disabled_endpoints: i64,
    }
}

const COUNT: Statement<Counted> = sql!(Counted => "
    WITH stopped AS MATERIALIZED (
        SELECT id, NOT is_active AND deleted_at IS NULL AS is_disabled FROM endpoints
        WHERE NOT is_active OR deleted_at IS NOT NULL OR app_id IN (SELECT id FROM apps WHERE NOT is_active OR deleted_at IS NOT NULL))
    SELECT (SELECT count(*) FROM work WHERE payload_bytes >= 0) AS unfinished,
           coalesce(sum((SELECT count(*) FROM work WHERE endpoint_id = stopped.id)), 0)::bigint AS held,
           count(*) FILTER (WHERE is_disabled) AS disabled_endpoints
    FROM stopped");

/// Counting reads the whole backlog, so the more there is, the less often it is done.
const REST_FOR_EACH_DELIVERY: Duration = Duration::from_micros(200);
const LONGEST_REST: Duration = Duration::from_mins(1);

pub async fn update(context: &Context) -> anyhow::Result<Progress> {
    let counted = context.database.query_one(COUNT, &[]).await?;
    METRICS.waiting.set(counted.unfinished - counted.held);
    METRICS.held.set(counted.held);
    METRICS.disabled_endpoints.set(counted.disabled_endpoints);
    sleep(REST_FOR_EACH_DELIVERY.mul_f64(counted.unfinished as f64).min(LONGEST_REST)).await;
    Ok(Progress::Done)
}
