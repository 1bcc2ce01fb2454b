//! Counts for the gauges, taken ahead of time so that a scrape runs no query.

use hookhaul_shared::context::Context;

use crate::chores::Progress;
use crate::metrics::METRICS;

const CENSUS: &str = "
    SELECT coalesce(sum(count) FILTER (WHERE sendable), 0)::bigint AS waiting,
           coalesce(sum(count) FILTER (WHERE NOT sendable), 0)::bigint AS held,
           (SELECT count(*) FROM endpoints WHERE NOT is_active AND deleted_at IS NULL) AS disabled_endpoints
    FROM (SELECT count(*), (SELECT e.is_active AND a.is_active FROM endpoints e JOIN apps a ON a.id = e.app_id
                            WHERE e.id = endpoint_id) AS sendable
          FROM work WHERE endpoint_id IS NOT NULL GROUP BY endpoint_id) AS by_endpoint";

pub async fn take(context: &Context) -> anyhow::Result<Progress> {
    let census = context.database.connection().await?.query_one(CENSUS, &[]).await?;
    METRICS.waiting.set(census.get("waiting"));
    METRICS.held.set(census.get("held"));
    METRICS.disabled_endpoints.set(census.get("disabled_endpoints"));
    Ok(Progress::Done)
}
