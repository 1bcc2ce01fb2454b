//! Which deliveries a replay takes. Ingest counts them, and the scheduler walks them.

use serde::{Deserialize, Serialize};

use super::{FromRow, Result, Search, Statement};
use crate::model::{AppId, DeliveryId, Ending, EndpointId, Status, Time};
use crate::svix::resending::Resending;
use crate::{concatcp, row, sql};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Selection {
    /// Sorted, each once.
    Ids(Vec<DeliveryId>),
    Matching(Criteria),
    ForEndpoint(Resending),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Criteria {
    pub since: Time,
    pub until: Time,
    /// When the replay was asked for, on the database's clock. What ends later is not its business.
    pub finished_by: Time,
    pub statuses: Vec<Status>,
    pub event_name: Option<String>,
    pub endpoint: Option<EndpointId>,
    pub include_missed: bool,
    /// Leaves out a delivery that was cancelled, or that arrived and failed only when it was sent again.
    #[serde(default)]
    pub lacking_only: bool,
}

row! {
    #[derive(Debug, Clone, Copy)]
    pub struct Selected {
        pub id: DeliveryId,
        /// The endpoint got none when the event came, as when it was disabled, so this delivery is yet to be made.
        pub missed: bool,
    }
}

/// How many of a replay's first deliveries are noted, so that it can tell what became of them.
pub const FOLLOWED: i64 = 10_000;

/// Whether a row of `attempts` is one that the receiver took.
pub const SUCCEEDED: &str = "coalesce(attempts.http_status BETWEEN 200 AND 299, attempts.error IS NULL)";

const MATCHING: &str = concatcp!(
    "
    (SELECT id, false AS missed FROM finished
     WHERE app_id = $1 AND id > $2 AND id <= $3 AND finished_at <= $4 AND status = ANY($5)
       AND ($6::text IS NULL OR event_name = $6) AND ($7::uuid IS NULL OR endpoint_id = $7)
       AND NOT ($10 AND attempt_number > 1 AND EXISTS (SELECT FROM attempts WHERE delivery_id = id AND ",
    SUCCEEDED,
    " OFFSET 0))
       AND NOT ($10 AND reason IS NOT DISTINCT FROM '",
    Ending::CANCELLED,
    "')
     ORDER BY id LIMIT $9)
    UNION ALL
    (SELECT delivery_id(id, number), true FROM events, unnest(missed) AS number
     WHERE $8 AND missed IS NOT NULL AND app_id = $1 AND id BETWEEN event_of($2) AND $3 AND delivery_id(id, number) > $2
       AND ($6 IS NULL OR name = $6) AND ($7 IS NULL OR number = (SELECT number FROM endpoints WHERE id = $7))
     ORDER BY id, number LIMIT $9)"
);

impl Selection {
    pub async fn count(&self, search: &Search, app: AppId) -> Result<i64> {
        match self {
            Self::Ids(ids) => Ok(ids.len() as i64),
            Self::ForEndpoint(resending) => resending.count(search, app).await,
            Self::Matching(criteria) => {
                let count = sql!(i64 => "SELECT count(*) FROM (", MATCHING, ") AS matching");
                Ok(criteria.query(search, count, app, DeliveryId::MIN, None).await?.into_iter().sum())
            }
        }
    }

    /// The next deliveries by id, which is by time of acceptance.
    pub async fn page(&self, search: &Search, app: AppId, after: DeliveryId, limit: usize) -> Result<Vec<Selected>> {
        match self {
            Self::Ids(ids) => {
                let next = ids.iter().filter(|id| **id > after).take(limit);
                Ok(next.map(|&id| Selected { id, missed: false }).collect())
            }
            Self::ForEndpoint(resending) => resending.page(search, app, after, limit as i64).await,
            Self::Matching(criteria) => {
                let page = sql!(Selected => MATCHING, " ORDER BY id LIMIT $9");
                criteria.query(search, page, app, after, Some(limit as i64)).await
            }
        }
    }
}

impl Criteria {
    async fn query<R: FromRow>(
        &self,
        search: &Search,
        sql: Statement<R>,
        app: AppId,
        after: DeliveryId,
        limit: Option<i64>,
    ) -> Result<Vec<R>> {
        let Self { finished_by, statuses, event_name, endpoint, include_missed, lacking_only, .. } = self;
        let (after, last) = (after.max(DeliveryId::first_at(self.since)), DeliveryId::last_at(self.until));
        search
            .query(
                sql,
                &[
                    &app,
                    &after,
                    &last,
                    finished_by,
                    statuses,
                    event_name,
                    endpoint,
                    include_missed,
                    &limit,
                    lacking_only,
                ],
            )
            .await
    }
}
