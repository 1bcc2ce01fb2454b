//! Events that came while an endpoint was disabled. They have no delivery until they are recovered.

use hookhaul_shared::error::Result;
use hookhaul_shared::input::period;
use hookhaul_shared::model::{DeliveryId, EndpointId, EventId, Time};
use hookhaul_shared::{concatcp, row, sql};

use crate::access::OpenApp;
use crate::deliveries::DeliveryFilter;
use crate::page::{COUNT_UP_TO, Page, Paging, listing};

row! {
    pub struct Missed {
        /// The one that its delivery will have.
        pub id: DeliveryId,
        pub endpoint_id: EndpointId,
        pub event_name: String,
    }
}

const MISSED: &str = "
    SELECT delivery_id(events.id, lacking) AS id, events.id AS event_id, endpoint.id AS endpoint_id, name AS event_name
    FROM events CROSS JOIN unnest(missed) AS lacking
    CROSS JOIN LATERAL (SELECT id FROM endpoints WHERE app_id = $1 AND number = lacking AND deleted_at IS NULL LIMIT 1) AS endpoint
    WHERE app_id = $1 AND missed IS NOT NULL AND erased_at IS NULL AND events.id BETWEEN $2 AND $3";

/// By the filter's endpoint, event name and period.
pub async fn list(app: &OpenApp, filter: &DeliveryFilter, paging: &Paging) -> Result<Page<Missed>> {
    const MATCHING: &str = concatcp!(
        MISSED,
        " AND ($4::uuid IS NULL OR lacking = (SELECT number FROM endpoints WHERE id = $4 AND app_id = $1))
        AND ($5::text IS NULL OR is_named(name, $5))"
    );
    let (since, until) = period(filter.since, filter.until, "until")?;
    let (first, last) = (EventId::first_at(since), EventId::last_at(until));
    listing!(Missed, 5, MATCHING, "TABLE page", ByEvent)
        .page(&app.database, &[&app.id, &first, &last, &filter.endpoint_id, &filter.event_name], paging, Ok)
        .await
}

/// When each was accepted, for the newest `COUNT_UP_TO`.
pub async fn times(app: &OpenApp, since: Time) -> Result<Vec<Time>> {
    let newest = sql!(Missed => MISSED, " ORDER BY events.id DESC LIMIT ", COUNT_UP_TO);
    let found = app.database.report().await.query(newest, &[&app.id, &EventId::first_at(since), &EventId::MAX]).await?;
    Ok(found.iter().map(|missed| missed.id.time()).collect())
}
