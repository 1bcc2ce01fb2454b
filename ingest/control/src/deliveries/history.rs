//! An app's whole history, oldest first, in pages that are bounded by what they weigh.

use std::collections::HashMap;

use chrono::Utc;
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::{Moment, period};
use hookhaul_shared::model::{DeliveryId, EventId};
use hookhaul_shared::store::{Search, Statement, column};
use hookhaul_shared::{row, sql};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::view::{Attempt, DELIVERIES, Delivery, SHOWN, StoredAttempt, StoredDelivery};
use crate::access::{Access, Administer, OpenApp};
use crate::events::{self, EVENTS, Event};
use crate::payloads::{Content, Typed};

/// A page ends with the event that takes it past one of these.
const MOST_EVENTS: i64 = 1000;
const MOST_BYTES: i64 = 2 << 20;
const MOST_DELIVERIES: i64 = 2000;
const MOST_ATTEMPTS: i32 = 1000;

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct HistoryFilter {
    /// Accepted at or after.
    pub since: Option<Moment>,
    /// Accepted at or before. Without it, the history ends at the time of its first page.
    pub until: Option<Moment>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct History {
    pub data: Vec<EventHistory>,
    #[schema(required)]
    pub next_cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct EventHistory {
    #[serde(flatten)]
    pub event: Event,
    #[serde(flatten)]
    pub content: Content,
    pub deliveries: Vec<DeliveryHistory>,
}

#[derive(Serialize, ToSchema)]
pub struct DeliveryHistory {
    #[serde(flatten)]
    pub delivery: Delivery,
    pub attempts: Vec<Attempt>,
}

pub async fn page(app: &Access<Administer>, filter: &HistoryFilter) -> Result<History> {
    const NEXT: Statement<EventId> = sql!(EventId => "
        SELECT id FROM (
            SELECT id, sum(bytes) OVER earlier - bytes AS bytes_before, sum(deliveries) OVER earlier - deliveries AS deliveries_before
            FROM (SELECT id, coalesce(unpacked_bytes, length(payload), 0) AS bytes, coalesce(cardinality(routed), 0) AS deliveries
                  FROM events WHERE app_id = $1 AND id > $2 AND id <= $3 ORDER BY id LIMIT $4) AS next
            WINDOW earlier AS (ORDER BY id)) AS weighed
        WHERE bytes_before < $5::bigint AND deliveries_before < $6::bigint ORDER BY id DESC LIMIT 1");
    let (after, end) = match &filter.cursor {
        Some(cursor) => read_cursor(cursor)?,
        None => {
            let (since, until) = period(filter.since, filter.until, "until")?;
            (EventId::first_at(since), EventId::last_at(until.min(Utc::now())))
        }
    };
    let search = app.database.search().await?;
    let last = search.query_opt(NEXT, &[&app.id, &after, &end, &MOST_EVENTS, &MOST_BYTES, &MOST_DELIVERIES]).await?;
    let history = match last {
        Some(last) => {
            let (deliveries, last) = deliveries(app, &search, after, last).await?;
            History {
                data: events(app, &search, (after, last), deliveries).await?,
                next_cursor: Some(format!("{last}-{end}")),
            }
        }
        None => History { data: Vec::new(), next_cursor: None },
    };
    search.commit().await?;
    Ok(history)
}

fn read_cursor(cursor: &str) -> Result<(EventId, EventId)> {
    let ids = cursor.split_once('-').and_then(|(after, end)| after.parse().ok().zip(end.parse().ok()));
    ids.ok_or_else(|| Error::invalid("cursor", "is not a `next_cursor` of this list"))
}

type ByEvent = HashMap<EventId, Vec<DeliveryHistory>>;

/// Also gives the last event of the page, which comes sooner if there are many attempts.
async fn deliveries(app: &OpenApp, search: &Search, after: EventId, mut last: EventId) -> Result<(ByEvent, EventId)> {
    row! {
        struct Of {
            delivery_id: DeliveryId,
            ..attempt: StoredAttempt,
        }
    }
    const BETWEEN: Statement<StoredDelivery> = sql!(StoredDelivery =>
        "WITH page AS (", DELIVERIES, " WHERE app_id = $1 AND id > $2 AND id <= $3)", SHOWN, " ORDER BY page.id");
    const ATTEMPTS: Statement<Of> = sql!(Of => "
        SELECT * FROM separate_attempts WHERE delivery_id = ANY($2)
        UNION ALL
        SELECT id, 1, started_at, response_time_ms, http_status, NULL, NULL, NULL, false, url, answer
        FROM finished WHERE app_id = $1 AND id = ANY($2) AND started_at IS NOT NULL
        ORDER BY number");
    let stored = search.query(BETWEEN, &[&app.id, &after.deliveries().1, &last.deliveries().1]).await?;
    let (mut deliveries, mut attempts) = (Vec::from_iter(stored.into_iter().map(|stored| stored.shown(app))), 0);
    let fills_page = |delivery: &&Delivery| {
        attempts += delivery.attempt_number;
        attempts >= MOST_ATTEMPTS
    };
    last = deliveries.iter().find(fills_page).map_or(last, |delivery| delivery.event_id);
    deliveries.retain(|delivery| delivery.event_id <= last);

    let mut attempts: HashMap<DeliveryId, Vec<Attempt>> = HashMap::new();
    for Of { delivery_id, attempt } in
        search.query(ATTEMPTS, &[&app.id, &column(&deliveries, |it| it.delivery_id)]).await?
    {
        attempts.entry(delivery_id).or_default().push(attempt.shown(app, delivery_id));
    }
    let mut by_event = ByEvent::new();
    for delivery in deliveries {
        let attempts = attempts.remove(&delivery.delivery_id).unwrap_or_default();
        by_event.entry(delivery.event_id).or_default().push(DeliveryHistory { delivery, attempts });
    }
    Ok((by_event, last))
}

async fn events(
    app: &OpenApp,
    search: &Search,
    (after, last): (EventId, EventId),
    mut deliveries: ByEvent,
) -> Result<Vec<EventHistory>> {
    const IN_PAGE: &str = " WHERE app_id = $1 AND id > $2 AND id <= $3";
    let events =
        search.query(sql!(events::Stored => EVENTS, IN_PAGE, " ORDER BY id"), &[&app.id, &after, &last]).await?;
    let contents = sql!(Typed => "SELECT id, content_type, payload FROM events", IN_PAGE, " AND payload IS NOT NULL");
    let contents = search.query(contents, &[&app.id, &after, &last]).await?;
    let mut contents: HashMap<EventId, Typed> = contents.into_iter().map(|content| (content.id, content)).collect();
    let events = events.into_iter().map(events::Stored::shown).map(|event| {
        let content =
            contents.remove(&event.event_id).map(|it| it.shown(&app.redaction)).transpose()?.unwrap_or_default();
        Ok(EventHistory { content, deliveries: deliveries.remove(&event.event_id).unwrap_or_default(), event })
    });
    events.collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(hookhaul_shared::seeded!())]

        #[test]
        fn a_cursor_reads_back_and_one_with_a_character_more_is_refused(ids: [u128; 2], place: prop::sample::Index, more in r"[0+-]|\S") {
            let [after, end] = ids.map(|id| EventId::from(uuid::Uuid::from_u128(id)));
            let mut cursor = format!("{after}-{end}");
            prop_assert_eq!(read_cursor(&cursor).ok(), Some((after, end)));
            cursor.insert_str(place.index(cursor.len()), &more);
            prop_assert_eq!(read_cursor(&cursor).unwrap_err().field, Some("cursor".to_owned()));
        }
    }
}
