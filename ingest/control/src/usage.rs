//! What each app used in a period, as for a bill.

use hookhaul_shared::error::Result;
use hookhaul_shared::input::{Moment, period};
use hookhaul_shared::model::{AppId, Span};
use hookhaul_shared::store::{Statement, WHOLE_APP};
use hookhaul_shared::{row, sql};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::access::{Permit, Read};
use crate::rollups::Pieces;

const APPS_AT_ONCE: i64 = 250;

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct UsagePeriod {
    /// From the start of this minute. Without it, from as far back as history is kept.
    pub since: Option<Moment>,
    /// Up to this time, rounded up to a minute. The next period can start with the same one.
    pub until: Option<Moment>,
}

row! {
    /// Everything counts in the minute in which its event was accepted.
    #[derive(Debug, Serialize, ToSchema)]
    pub struct Usage {
        pub app_slug: String,
        pub name: String,
        pub events: i64,
        pub deliveries: i64,
        pub attempts: i64,
        /// Of the events' payloads, each counted once.
        pub bytes: i64,
    }
}

/// Of every app that the caller can see, by slug.
pub async fn of_all_apps(permit: &Permit<Read>, UsagePeriod { since, until }: &UsagePeriod) -> Result<Vec<Usage>> {
    const NEXT: Statement<Usage> = sql!(Usage => "
        SELECT slug AS app_slug, (SELECT name FROM app_specs WHERE app_id = app.id), used.*
        FROM (SELECT id, slug FROM apps WHERE deleted_at IS NULL AND slug > $1 AND ($2::uuid IS NULL OR id = $2)
              ORDER BY slug LIMIT $3) AS app
        CROSS JOIN LATERAL (
            SELECT coalesce(sum(events), 0)::bigint AS events, coalesce(sum(deliveries), 0)::bigint AS deliveries,
                   coalesce(sum(attempts), 0)::bigint AS attempts, coalesce(sum(bytes), 0)::bigint AS bytes
            FROM unnest($5::text[], $6::timestamptz[], $7::timestamptz[]) AS piece (span, since, before)
            CROSS JOIN LATERAL (
                SELECT counts FROM rollups
                WHERE app_id = app.id AND endpoint_id = $4 AND span = piece.span AND starts_at >= since AND starts_at < before
                OFFSET 0) AS rollup
            CROSS JOIN json_to_record(counts) AS counted (events bigint, deliveries bigint, attempts bigint, bytes bigint)) AS used
        ORDER BY slug");
    let Pieces { spans, starts, ends } = Pieces::of(period(*since, *until, "until")?, Span::Day);
    let (only, mut all): (Option<AppId>, Vec<Usage>) = (permit.caller.app, Vec::new());
    loop {
        let (report, after) = (permit.service.database.report().await, all.last().map_or("", |last| &last.app_slug));
        let page = report.query(NEXT, &[&after, &only, &APPS_AT_ONCE, &WHOLE_APP, &spans, &starts, &ends]).await?;
        report.commit().await?;
        let is_last = (page.len() as i64) < APPS_AT_ONCE;
        all.extend(page);
        if is_last {
            return Ok(all);
        }
    }
}
