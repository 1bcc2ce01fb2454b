//! Accepted events: finding one, seeing where it went and where it did not, and erasing it.

use hookhaul_shared::broker::Ticket;
use hookhaul_shared::model::{EndpointId, EventId, Time};
use hookhaul_shared::store::audit::Entry;
use hookhaul_shared::store::{Statement, format, transitions};
use hookhaul_shared::{concatcp, keywords, row, sql};
use serde::{Deserialize, Serialize};
use std::time::Duration;
use tokio::time::timeout;
use utoipa::{IntoParams, ToSchema};

use crate::access::{Access, Administer, OpenApp, Permit, Read};
use crate::change::change;
use crate::deliveries::{self, Delivery};
use crate::page::{Page, Paging, listing};
use crate::payloads::{self, Content};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::{Moment, period};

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
    /// The `eventId` that it was given through Svix's API.
    pub uid: Option<String>,
    pub channels: Vec<String>,
    pub tags: Vec<String>,
    pub ordering_key: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub deliver_at: Option<Time>,
    /// Deliveries made for it.
    pub delivery_count: i32,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub erased_at: Option<Time>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct EventDetails {
    #[serde(flatten)]
    pub event: Event,
    #[serde(flatten)]
    pub content: Content,
    pub deliveries: Vec<Delivery>,
    /// The endpoints that the app had then and that got no delivery.
    pub skipped: Vec<Skipped>,
}

row! {
    #[derive(Debug, Serialize, ToSchema)]
    pub struct Skipped {
        pub endpoint_id: EndpointId,
        pub reason: SkipReason,
    }
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct EventFilter {
    pub event_name: Option<String>,
    pub since: Option<Moment>,
    pub until: Option<Moment>,
    pub idempotency_key: Option<String>,
    pub tag: Option<String>,
    /// Text in the payload, in any case. It reads every payload in the period, so it needs `since`.
    pub payload_contains: Option<String>,
}

pub(crate) const EVENTS: &str = "
    SELECT id, (SELECT slug FROM apps WHERE id = app_id) AS app_slug, name, idempotency_key, uid, erased_at, channels, tags, ordering_key,
           deliver_at, coalesce(cardinality(routed), 0) AS delivery_count
    FROM events";

const LONGEST_SEARCH: Duration = Duration::from_secs(20);

row! {
    pub(crate) struct Stored {
        id: EventId,
        app_slug: String,
        name: String,
        idempotency_key: Option<String>,
        uid: Option<String>,
        channels: Option<Vec<String>>,
        tags: Option<Vec<String>>,
        ordering_key: Option<String>,
        deliver_at: Option<Time>,
        delivery_count: i32,
        erased_at: Option<Time>,
    }
}

impl Stored {
    pub(crate) fn shown(self) -> Event {
        Event {
            event_id: self.id,
            app_slug: self.app_slug,
            event_name: self.name,
            timestamp: self.id.time(),
            idempotency_key: self.idempotency_key,
            uid: self.uid,
            channels: self.channels.unwrap_or_default(),
            tags: self.tags.unwrap_or_default(),
            ordering_key: self.ordering_key,
            deliver_at: self.deliver_at,
            delivery_count: self.delivery_count,
            erased_at: self.erased_at,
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
    const MATCHING: &str = concatcp!(
        EVENTS,
        " WHERE app_id = $1 AND id BETWEEN $2 AND $3 AND ($4::text IS NULL OR is_named(name, $4))
        AND ($5::text IS NULL OR id = (SELECT event_id FROM idempotency_keys WHERE app_id = $1 AND key = $5))
        AND ($6::uuid[] IS NULL OR id = ANY($6)) AND ($7::text IS NULL OR id = ANY(ARRAY(SELECT id FROM events_tagged($7, $1))))"
    );
    let (since, until) = period(filter.since, filter.until, "until")?;
    let (first, last, name) = (EventId::first_at(since), EventId::last_at(until), filter.event_name.as_deref());
    let holding = match &filter.payload_contains {
        Some(text) => {
            let search = payloads::search(app, (first, last), name, text, |found| paging.is_filled_by(found));
            let too_slow = |_| Error::unavailable("the period holds too many payloads to search; choose a shorter one");
            Some(timeout(LONGEST_SEARCH, search).await.map_err(too_slow)??)
        }
        None => None,
    };
    listing!(Stored, 7, MATCHING)
        .page(
            &app.database,
            &[&app.id, &first, &last, &name, &filter.idempotency_key, &holding, &filter.tag],
            paging,
            |it| Ok(it.shown()),
        )
        .await
}

/// Across all the apps that the caller can see.
pub async fn tagged(permit: &Permit<Read>, tag: &str, paging: &Paging) -> Result<Page<Event>> {
    const MATCHING: &str = "SELECT * FROM events_tagged($1, $2) AS tagged WHERE (SELECT deleted_at IS NULL FROM apps WHERE id = tagged.app_id)";
    const SHOWN: &str = concatcp!(
        "SELECT event.* FROM page CROSS JOIN LATERAL (",
        EVENTS,
        " WHERE app_id = page.app_id AND id = page.id LIMIT 1) AS event"
    );
    listing!(Stored, 2, MATCHING, SHOWN, NewestFirst)
        .page(&permit.service.database, &[&tag, &permit.caller.app], paging, |it| Ok(it.shown()))
        .await
}

pub async fn get(app: &OpenApp, id: EventId) -> Result<EventDetails> {
    const SKIPPED: Statement<Skipped> = sql!(Skipped => "
        SELECT e.id AS endpoint_id, CASE WHEN e.number = ANY(filtered) THEN 'filtered'
                          WHEN e.number = ANY(missed) THEN 'endpoint_disabled' ELSE 'not_subscribed' END AS reason
        FROM (SELECT routed, filtered, missed FROM events WHERE app_id = $1 AND id = $2) AS event, endpoints e
        WHERE e.app_id = $1 AND e.number <> ALL(coalesce(routed, '{}'))
          AND (e.number = ANY(filtered || missed) OR e.id < $2 AND coalesce(e.deleted_at > $3, true))
        ORDER BY e.number");
    let stored =
        app.database.query_opt(sql!(Stored => EVENTS, " WHERE app_id = $1 AND id = $2"), &[&app.id, &id]).await?;
    Ok(EventDetails {
        event: stored.ok_or_else(not_found)?.shown(),
        content: payloads::read(app, id).await?,
        deliveries: deliveries::between(app, id.deliveries()).await?,
        skipped: app.database.query(SKIPPED, &[&app.id, &id, &id.time()]).await?,
    })
}

/// Removes the payload, the tags and keys, and what receivers answered, which may quote it, and ends what is waiting.
pub async fn erase(app: &Access<Administer>, id: EventId) -> Result<()> {
    const ERASE: Statement<Vec<EndpointId>> = sql!(Vec<EndpointId> => "
        WITH keys AS (DELETE FROM idempotency_keys WHERE event_id = $2 AND app_id = $1)
        UPDATE events SET payload = NULL, idempotency_key = NULL, uid = NULL, tags = NULL, ordering_key = NULL, erased_at = coalesce(erased_at, now()) WHERE app_id = $1 AND id = $2
        RETURNING ARRAY(SELECT id FROM endpoint_states WHERE app_id = $1 AND number = ANY(routed) AND has_limits)");
    let is_finished = format::is_finished(&app.database).await?;
    let mut change = change(app).await?;
    let limited = change.query_opt(ERASE, &[&app.id, &id]).await?.ok_or_else(not_found)?;
    transitions::abandon_event_work(&change, app.id, id).await?;
    transitions::erase_answers(&change, app.id, id, is_finished).await?;
    // It may have been holding others back.
    change.wake(limited.into_iter().map(Ticket::for_all));
    change.commit(Entry::new("event.erased").of(id)).await
}
