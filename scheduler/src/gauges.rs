//! Counts for the gauges, taken ahead of time so that a scrape runs no query.

use hookhaul_shared::context::Context;
use hookhaul_shared::store::Statement;
use hookhaul_shared::{row, sql};

use crate::chores::Progress;
use crate::metrics::METRICS;

row! {
    struct Counted {
        waiting: i64,
        held: i64,
        disabled_endpoints: i64,
    }
}

const COUNT: Statement<Counted> = sql!(Counted => "
    SELECT coalesce(sum(count) FILTER (WHERE sendable), 0)::bigint AS waiting,
           coalesce(sum(count) FILTER (WHERE NOT sendable), 0)::bigint AS held,
           (SELECT count(*) FROM endpoints WHERE NOT is_active AND deleted_at IS NULL) AS disabled_endpoints
    FROM (SELECT count(*), (SELECT sendable FROM endpoint_states WHERE id = endpoint_id)
          FROM work WHERE endpoint_id IS NOT NULL GROUP BY endpoint_id) AS by_endpoint");

pub async fn update(context: &Context) -> anyhow::Result<Progress> {
    let counted = context.database.query_one(COUNT, &[]).await?;
    METRICS.waiting.set(counted.waiting);
    METRICS.held.set(counted.held);
    METRICS.disabled_endpoints.set(counted.disabled_endpoints);
    Ok(Progress::Done)
}
