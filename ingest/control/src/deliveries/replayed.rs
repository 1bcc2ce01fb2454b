//! What became of the deliveries that a replay took.

use hookhaul_shared::error::Result;
use hookhaul_shared::model::ReplayId;
use hookhaul_shared::store::Statement;
use hookhaul_shared::{concatcp, row, sql};

use super::StatusFilter;
use super::view::{DELIVERIES, Delivery, SHOWN, StoredDelivery};
use crate::access::OpenApp;
use crate::page::{Page, Paging, listing};

row! {
    /// As they stand now, of the first `FOLLOWED`.
    pub struct Outcome {
        pub arrived: i64,
        pub failed: i64,
        pub waiting: i64,
    }
}

const TAKEN: &str = concatcp!(
    "SELECT delivery.* FROM replay_pages CROSS JOIN unnest(delivery_ids) AS taken CROSS JOIN LATERAL (",
    DELIVERIES,
    " WHERE app_id = $1 AND id = taken LIMIT 1) AS delivery WHERE replay_id = $2"
);

pub async fn outcome(app: &OpenApp, replay: ReplayId) -> Result<Outcome> {
    const COUNT: Statement<Outcome> = sql!(Outcome => "
        SELECT count(*) FILTER (WHERE status = 'delivered') AS arrived, count(*) FILTER (WHERE status IN ('failed', 'expired')) AS failed,
               count(*) FILTER (WHERE status IN ('pending', 'delivering')) AS waiting
        FROM (", TAKEN, ") AS taken");
    Ok(app.database.search().await?.query_one(COUNT, &[&app.id, &replay]).await?)
}

pub async fn list(
    app: &OpenApp,
    replay: ReplayId,
    status: Option<StatusFilter>,
    paging: &Paging,
) -> Result<Page<Delivery>> {
    listing!(StoredDelivery, 3, concatcp!(TAKEN, " AND ($3::text[] IS NULL OR status = ANY($3))"), SHOWN, NewestFirst)
        .page(&app.database, &[&app.id, &replay, &status.map(StatusFilter::statuses)], paging, |stored| {
            Ok(stored.shown(app))
        })
        .await
}
