//! The claim without limits: each endpoint's oldest due deliveries with no live lease, for many endpoints at once.

use std::collections::HashMap;

use super::delivery::Delivery;
use super::lease::{LEASE, Lease};
use crate::model::{AppId, Attempt, DeliveryId, Ending, EndpointId, EventId, Time};
use crate::sealing::random_bytes;
use crate::store::packing::unpack_payload;
use crate::store::{Connection, Result, Statement, column};
use crate::{row, sql};

#[derive(Debug, Clone, Copy)]
pub struct Ask {
    pub endpoint: EndpointId,
    pub app: AppId,
    /// Nothing is claimed if the app has changed since this version.
    pub config_version: i64,
    /// Starting here skips the dead rows before it, which pile up while a snapshot is open.
    pub due_from: Time,
    pub slots: i32,
    pub bytes: i64,
}

pub struct Claimed {
    pub delivery: Delivery,
    pub lease: Lease,
    pub due_at: Time,
}

#[derive(Default)]
pub struct Claim {
    pub claimed: Vec<Claimed>,
    /// Once for each event, however many deliveries share it. An erased event has none.
    pub contents: HashMap<EventId, Content>,
    /// Endpoints whose app has changed.
    pub stale: Vec<EndpointId>,
    /// The size of the first payload that did not fit in an endpoint's bytes.
    pub too_big: HashMap<EndpointId, i32>,
    /// The time in each endpoint's log of starts under which these were counted, if it has a rate limit.
    pub counted_at: HashMap<EndpointId, i64>,
    /// Successful attempts that a lost dispatcher did not record. Their deliveries are not to be sent again.
    pub unrecorded: HashMap<DeliveryId, Attempt>,
}

row! {
    /// A leased delivery; or else an endpoint with the size of a payload that was too big, or with nothing if it is stale.
    pub(super) struct Found {
        pub endpoint_id: EndpointId,
        payload_bytes: Option<i32>,
        pub id: Option<DeliveryId>,
        app_id: Option<AppId>,
        event_name: Option<String>,
        attempt_number: Option<i32>,
        attempts_spent: Option<i32>,
        due_at: Option<Time>,
        ..content: Content,
    }
}

row! {
    /// What sending needs of an event.
    #[derive(Default)]
    pub struct Content {
        /// As it is stored.
        pub payload: Option<Vec<u8>>,
        pub content_type: Option<String>,
        pub ordering_key: Option<String>,
        pub traceparent: Option<String>,
        pub imported_id: Option<String>,
    }
}

impl Content {
    /// The payload as it was published, or else how a delivery of it must end.
    pub fn take_payload(&mut self, event: EventId) -> std::result::Result<Vec<u8>, Ending> {
        unpack_payload(self.payload.take().ok_or_else(Ending::event_erased)?, event).map_err(|error| {
            tracing::error!(%error, "cannot send an event");
            Ending::payload_damaged()
        })
    }
}

impl Found {
    fn into_claimed(self, token: i64) -> Option<Claimed> {
        let delivery = Delivery {
            id: self.id?,
            app_id: self.app_id?,
            endpoint_id: self.endpoint_id,
            event_name: self.event_name?,
            payload_bytes: self.payload_bytes?,
            attempt_number: self.attempt_number?,
            attempts_spent: self.attempts_spent?,
        };
        Some(Claimed { lease: Lease { delivery: delivery.id, token }, due_at: self.due_at?, delivery })
    }
}

impl Claim {
    pub(super) fn add(&mut self, mut found: Found, token: i64) {
        let content = Some(std::mem::take(&mut found.content)).filter(|content| content.payload.is_some());
        self.contents.extend(found.id.map(DeliveryId::event).zip(content));
        self.claimed.extend(found.into_claimed(token));
    }
}

/// Joins its `Content` to each row of `work` that is called `leased`, if that `needs_content`.
pub(super) const WITH_CONTENT: &str = "
    LEFT JOIN LATERAL (SELECT payload, content_type, ordering_key, traceparent, imported_id FROM events
                       WHERE leased.needs_content AND app_id = leased.app_id AND id = leased.event_id LIMIT 1) AS content ON true";

/// A claim that a crash undoes only repeats what was in flight, so it does not wait for the disk.
const CLAIM: Statement<Found> = sql!(Found => "
    WITH ask AS (
        SELECT *, version IS DISTINCT FROM (SELECT config_version FROM apps WHERE id = app) AS stale
        FROM unnest($1::uuid[], $2::uuid[], $3::bigint[], $4::timestamptz[], $5::integer[], $6::bigint[])
            AS ask (endpoint, app, version, due_from, slots, bytes)),
    candidate AS (
        SELECT ask.endpoint, due.* FROM ask CROSS JOIN LATERAL (
            SELECT place, payload_bytes, sum(payload_bytes) OVER (ROWS UNBOUNDED PRECEDING) - ask.bytes AS excess
            FROM (SELECT ctid AS place, payload_bytes FROM work
                  WHERE endpoint_id = ask.endpoint AND due_at BETWEEN ask.due_from AND now()
                    AND (lease IS NULL OR lease_until < now())
                  ORDER BY due_at, id LIMIT ask.slots
                  FOR UPDATE SKIP LOCKED) AS oldest) AS due
        WHERE NOT ask.stale),
    leased AS (
        UPDATE work SET lease = $7, lease_until = now() + make_interval(secs => $8)
        WHERE ctid = ANY(ARRAY(SELECT place FROM candidate WHERE excess <= 0))
        RETURNING id, app_id, endpoint_id, event_id, event_name, payload_bytes, attempt_number, attempts_spent, due_at)
    SELECT endpoint_id, payload_bytes, id, app_id, event_name, attempt_number, attempts_spent, due_at, content.*
    FROM (SELECT *, row_number() OVER (PARTITION BY event_id) = 1 AS needs_content FROM leased) AS leased", WITH_CONTENT, "
    WHERE (SELECT set_config('synchronous_commit', 'off', true)) IS NOT NULL
    UNION ALL
    SELECT endpoint, payload_bytes, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL FROM candidate WHERE excess BETWEEN 1 AND payload_bytes
    UNION ALL
    SELECT endpoint, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL FROM ask WHERE stale");

pub async fn claim(connection: &Connection, asks: &[Ask]) -> Result<Claim> {
    let token = i64::from_le_bytes(random_bytes());
    let rows = connection
        .query(
            CLAIM,
            &[
                &column(asks, |ask| ask.endpoint),
                &column(asks, |ask| ask.app),
                &column(asks, |ask| ask.config_version),
                &column(asks, |ask| ask.due_from),
                &column(asks, |ask| ask.slots),
                &column(asks, |ask| ask.bytes),
                &token,
                &LEASE.as_secs_f64(),
            ],
        )
        .await?;

    let mut claim = Claim::default();
    for found in rows {
        match (found.id, found.payload_bytes) {
            (Some(_), _) => claim.add(found, token),
            (None, Some(bytes)) => drop(claim.too_big.insert(found.endpoint_id, bytes)),
            (None, None) => claim.stale.push(found.endpoint_id),
        }
    }
    Ok(claim)
}
