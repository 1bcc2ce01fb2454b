//! What Svix's three kinds of replay select. Each is for one endpoint.

use serde::{Deserialize, Serialize};

use super::TaskKind;
use crate::model::{AppId, DeliveryId, EndpointId, EndpointNumber, Status, Time};
use crate::sql;
use crate::store::selection::Selected;
use crate::store::{FromRow, Result, Search, Statement};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Resending {
    pub kind: TaskKind,
    pub endpoint: EndpointId,
    pub number: EndpointNumber,
    pub since: Time,
    pub until: Time,
    /// When it was asked for, on the database's clock.
    pub finished_by: Time,
    /// Of the finished deliveries that it takes.
    pub statuses: Vec<Status>,
    /// Whether it takes, in their place, the events that the endpoint wants and got no delivery of.
    pub unsent: bool,
    /// Names, `prefix.*` or `*`. None is all.
    pub event_names: Option<Vec<String>>,
    /// With any, an event must share one.
    pub channels: Vec<String>,
    pub tag: Option<String>,
    /// Of the last answer: 200, 400 and so on, or 0 for none.
    pub status_class: Option<i32>,
}

const IS_WANTED: &str = " ($9::text[] IS NULL OR name = ANY($9) OR name ^@ ANY($10))
    AND ($11::text[] = '{}' OR channels && $11) AND ($12::text IS NULL OR $12 = ANY(tags))";

const MATCHING: &str = crate::concatcp!("
    (SELECT id, false AS missed FROM finished AS ended
     WHERE NOT $6 AND app_id = $1 AND endpoint_id = $7 AND id > $2 AND id <= $3 AND finished_at <= $4 AND status = ANY($5)
       AND (SELECT erased_at IS NULL AND", IS_WANTED, " FROM events WHERE app_id = $1 AND id = event_of(ended.id))
       AND ($13::integer IS NULL OR $13 = coalesce(
            http_status, (SELECT http_status FROM attempts WHERE delivery_id = ended.id AND number = attempt_number), 0) / 100 * 100)
     ORDER BY id LIMIT $14)
    UNION ALL
    (SELECT delivery_id(id, $8), true FROM events
     WHERE $6 AND app_id = $1 AND id BETWEEN event_of($2) AND $3 AND delivery_id(id, $8) > $2 AND erased_at IS NULL
       AND $8 <> ALL(coalesce(routed || filtered, '{}')) AND ($8 = ANY(missed) OR", IS_WANTED, ")
     ORDER BY events.id LIMIT $14)");

impl Resending {
    pub(crate) async fn count(&self, search: &Search, app: AppId) -> Result<i64> {
        let count = sql!(i64 => "SELECT count(*) FROM (", MATCHING, ") AS matching");
        Ok(self.query(search, count, app, DeliveryId::MIN, None).await?.into_iter().sum())
    }

    pub(crate) async fn page(
        &self,
        search: &Search,
        app: AppId,
        after: DeliveryId,
        limit: i64,
    ) -> Result<Vec<Selected>> {
        self.query(search, sql!(Selected => MATCHING, " ORDER BY id"), app, after, Some(limit)).await
    }

    async fn query<R: FromRow>(
        &self,
        search: &Search,
        sql: Statement<R>,
        app: AppId,
        after: DeliveryId,
        limit: Option<i64>,
    ) -> Result<Vec<R>> {
        let Self {
            endpoint,
            number,
            finished_by,
            statuses,
            unsent,
            event_names: names,
            channels,
            tag,
            status_class: class,
            ..
        } = self;
        let (after, last) = (after.max(DeliveryId::first_at(self.since)), DeliveryId::last_at(self.until));
        let prefixes: Vec<&str> = names.iter().flatten().filter_map(|name| name.strip_suffix('*')).collect();
        search
            .query(
                sql,
                &[
                    &app,
                    &after,
                    &last,
                    finished_by,
                    statuses,
                    unsent,
                    endpoint,
                    number,
                    names,
                    &prefixes,
                    channels,
                    tag,
                    class,
                    &limit,
                ],
            )
            .await
    }
}
