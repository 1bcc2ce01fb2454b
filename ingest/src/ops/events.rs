//! Accepted events: finding one, seeing where it went and where it did not, and erasing it.

use hookhaul_shared::broker::Ticket;
use hookhaul_shared::keywords;
use hookhaul_shared::model::{EndpointId, EventId, Time};
use hookhaul_shared::store::{Row, transitions};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use super::deliveries::{self, Delivery};
use super::page::{Listing, Page, Paging};
use crate::access::{Access, Administer, OpenApp};
use crate::error::{Error, Result};
use crate::input::{Moment, period};

keywords! {
    SkipReason {
        Filtered = "filtered",
        EndpointDisabled = "endpoint_disabled",
        NotSubscribed = "not_subscribed",
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Event {
    pub event_id: EventId,
    pub app_slug: String,
    pub event_name: String,
    /// When it was accepted.
    #[schema(value_type = String, format = DateTime)]
    pub timestamp: Time,
    pub idempotency_key: Option<String>,
    /// Deliveries made for it.
    pub delivery_count: i32,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub erased_at: Option<Time>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct EventDetails {
    #[serde(flatten)]
    pub event: Event,
    /// Null once it is erased.
    #[schema(value_type = Value)]
    pub payload: Option<Box<RawValue>>,
    pub deliveries: Vec<Delivery>,
    /// The endpoints that the app had then and that got no delivery.
    pub skipped: Vec<Skipped>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Skipped {
    pub endpoint_id: EndpointId,
    pub reason: SkipReason,
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct EventFilter {
    pub event_name: Option<String>,
    pub since: Option<Moment>,
    pub until: Option<Moment>,
    pub idempotency_key: Option<String>,
    /// Text as it stands in the payload. It reads every payload in the period, so it needs `since`.
    pub payload_contains: Option<String>,
}

const EVENTS: &str = "
    SELECT id, name, idempotency_key, erased_at, coalesce(cardinality(routed), 0) AS delivery_count FROM events WHERE app_id = $1";

impl Event {
    fn from_row(app: &OpenApp, row: &Row) -> Self {
        let id: EventId = row.get("id");
        Self {
            event_id: id,
            app_slug: app.slug.clone(),
            event_name: row.get("name"),
            timestamp: id.time(),
            idempotency_key: row.get("idempotency_key"),
            delivery_count: row.get("delivery_count"),
            erased_at: row.get("erased_at"),
        }
    }
}

fn not_found() -> Error {
    Error::not_found("event")
}

pub async fn list(app: &OpenApp, filter: &EventFilter, paging: &Paging) -> Result<Page<Event>> {
    if filter.payload_contains.is_some() && filter.since.is_none() {
        return Err(Error::invalid("since", "is required with `payload_contains`"));
    }
    let matching = format!(
        "{EVENTS} AND id BETWEEN $2 AND $3 AND ($4::text IS NULL OR name = $4)
           AND ($5::text IS NULL OR id = (SELECT event_id FROM idempotency_keys WHERE app_id = $1 AND key = $5))
           AND ($6::bytea IS NULL OR position($6 IN payload) > 0)"
    );
    let (since, until) = period(filter.since, filter.until, "until")?;
    let (first, last, text) =
        (EventId::first_at(since), EventId::last_at(until), filter.payload_contains.as_deref().map(str::as_bytes));
    Listing::new(&matching, &[&app.id, &first, &last, &filter.event_name, &filter.idempotency_key, &text])
        .page(&app.service.database, paging, |row| Ok(Event::from_row(app, row)))
        .await
}

pub async fn get(app: &OpenApp, id: EventId) -> Result<EventDetails> {
    const SKIPPED: &str = "
        SELECT e.id, CASE WHEN e.number = ANY(filtered) THEN 'filtered'
                          WHEN e.number = ANY(missed) THEN 'endpoint_disabled' ELSE 'not_subscribed' END
        FROM (SELECT routed, filtered, missed FROM events WHERE app_id = $1 AND id = $2) AS event, endpoints e
        WHERE e.app_id = $1 AND e.number <> ALL(coalesce(routed, '{}'))
          AND (e.number = ANY(filtered || missed) OR e.id < $2 AND coalesce(e.deleted_at > $3, true))
        ORDER BY e.number";
    let connection = app.service.database.connection().await?;
    let row = connection.query_opt(&format!("{EVENTS} AND id = $2"), &[&app.id, &id]).await?.ok_or_else(not_found)?;
    let skipped = connection.query(SKIPPED, &[&app.id, &id, &id.time()]).await?;
    drop(connection);
    Ok(EventDetails {
        event: Event::from_row(app, &row),
        payload: payload(app, id).await?,
        deliveries: deliveries::of_event(app, id).await?,
        skipped: skipped.iter().map(|row| Skipped { endpoint_id: row.get(0), reason: row.get(1) }).collect(),
    })
}

pub(super) async fn payload(app: &OpenApp, id: EventId) -> Result<Option<Box<RawValue>>> {
    const READ: &str = "SELECT payload FROM events WHERE app_id = $1 AND id = $2 AND payload IS NOT NULL";
    let row = app.service.database.connection().await?.query_opt(READ, &[&app.id, &id]).await?;
    row.map(|row| serde_json::from_slice(row.get("payload"))).transpose().map_err(Error::internal)
}

/// Removes the payload and what receivers answered, which may quote it, and ends what is waiting.
pub async fn erase(app: &Access<Administer>, id: EventId) -> Result<()> {
    const ERASE: &str = "
        UPDATE events SET payload = NULL, erased_at = coalesce(erased_at, now()) WHERE app_id = $1 AND id = $2
        RETURNING ARRAY(SELECT id FROM endpoints WHERE app_id = $1 AND number = ANY(routed) AND ordered)";
    const ERASE_ANSWERS: &str =
        "UPDATE attempts SET response_body = NULL, response_headers = NULL WHERE delivery_id BETWEEN $1 AND $2";
    let (first, last) = id.deliveries();
    let transaction = app.service.database.transaction().await?;
    let ordered: Vec<EndpointId> = transaction.query_opt(ERASE, &[&app.id, &id]).await?.ok_or_else(not_found)?.get(0);
    transitions::abandon_event_work(&transaction, app.id, id).await?;
    transaction.execute(ERASE_ANSWERS, &[&first, &last]).await?;
    transaction.commit().await?;
    // It may have been holding others back.
    app.service.tickets.send(ordered.into_iter().map(Ticket::for_all));
    Ok(())
}
