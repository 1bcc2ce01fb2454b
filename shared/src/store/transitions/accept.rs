//! Events come in, with a pending delivery for each endpoint they go to.

use std::collections::HashMap;

use bytes::Bytes;

use crate::model::{AppId, EndpointId, EndpointNumber, EventId, EventOptions, Time};
use crate::store::packing::pack_payload;
use crate::store::{Connection, Result, Statement, Tally, WHOLE_APP, column, format};
use crate::{row, sql};

#[derive(Debug, Clone, Copy)]
pub struct Route {
    pub endpoint: EndpointId,
    pub number: EndpointNumber,
}

/// What a repeat of an event is known by: its own idempotency key, or one made of its batch's.
#[derive(Debug, Clone)]
pub struct Dedupe {
    pub key: String,
    /// Of what must be the same for the repeat to get the first answer.
    pub fingerprint: [u8; 32],
}

#[derive(Debug, Clone)]
pub struct NewEvent {
    pub id: EventId,
    pub app: AppId,
    /// The version of the app that the routes were worked out from, unless that is known to be fresh.
    pub config_version: Option<i64>,
    pub name: String,
    pub payload: Bytes,
    pub idempotency_key: Option<String>,
    pub options: EventOptions,
    pub uid: Option<String>,
    /// Of its payload.
    pub expires_at: Option<Time>,
    pub dedupe: Option<Dedupe>,
    pub routed: Vec<Route>,
    pub filtered: Vec<Route>,
    pub missed: Vec<Route>,
}

impl NewEvent {
    /// Roughly the bytes that it takes to send to the database.
    pub fn weight(&self) -> usize {
        self.payload.len() + 400 * (1 + self.routed.len())
    }
}

impl Route {
    /// As an array's text, because arrays of different lengths cannot be nested in one parameter.
    pub fn numbers(routes: &[Self]) -> Option<String> {
        let numbers = routes.iter().map(|route| route.number.to_string());
        (!routes.is_empty()).then(|| format!("{{{}}}", numbers.collect::<Vec<_>>().join(",")))
    }
}

pub(super) fn array_text(items: &[String]) -> Option<String> {
    let quoted = items.iter().map(|item| format!("\"{}\"", item.replace('\\', "\\\\").replace('"', "\\\"")));
    (!items.is_empty()).then(|| format!("{{{}}}", quoted.collect::<Vec<_>>().join(",")))
}

pub enum Acceptance {
    Stored {
        due_at: Time,
    },
    /// These apps have changed since their events were routed. Nothing was written.
    Stale(Vec<AppId>),
}

row! {
    struct Accepted {
        due_at: Time,
        stale: Vec<AppId>,
    }
}

/// `unnest` is in the select list, because in `FROM` it first copies each array, which costs a third more.
const ACCEPT: Statement<Accepted> = sql!(Accepted => "
    WITH stale AS (
        SELECT app_id FROM unnest($1::uuid[], $2::bigint[]) AS seen (app_id, version)
        WHERE version IS DISTINCT FROM (SELECT config_version FROM apps WHERE id = app_id)),
    new_events AS (
        INSERT INTO events (app_id, id, name, idempotency_key, routed, filtered, missed, payload, unpacked_bytes,
                            channels, tags, ordering_key, deliver_at, content_type, traceparent, uid)
        SELECT unnest($3::uuid[]), unnest($4::uuid[]), unnest($5::text[]), unnest($6::text[]),
               unnest($7::text[])::integer[], unnest($8::text[])::integer[], unnest($9::text[])::integer[],
               unnest($10::bytea[]), unnest($11::integer[]), unnest($12::text[])::text[], unnest($13::text[])::text[],
               unnest($14::text[]), unnest($15::timestamptz[]), unnest($16::text[]), unnest($17::text[]), unnest($18::text[])
        WHERE NOT EXISTS (SELECT FROM stale)),
    new_work AS (
        INSERT INTO work (id, app_id, endpoint_id, event_id, payload_bytes, event_name, due_at)
        SELECT unnest($19::uuid[]), unnest($20::uuid[]), unnest($21::uuid[]), unnest($22::uuid[]), unnest($23::integer[]),
               unnest($24::text[]), greatest(unnest($25::timestamptz[]), now())
        WHERE NOT EXISTS (SELECT FROM stale)),
    tallied AS (
        INSERT INTO tallies (changes) SELECT $26 WHERE NOT EXISTS (SELECT FROM stale))
    SELECT now() AS due_at, ARRAY(SELECT app_id FROM stale) AS stale");

/// One statement, so it is atomic with or without a transaction around it.
pub async fn accept(connection: &Connection, events: &[&NewEvent]) -> Result<Acceptance> {
    let mut oldest_seen = HashMap::new();
    let mut tally = Tally::default();
    let mut deliveries = Vec::new();
    for &event in events {
        if let Some(version) = event.config_version {
            let oldest = oldest_seen.entry(event.app).or_insert(version);
            *oldest = version.min(*oldest);
        }
        let counts = tally.of(event.app, WHOLE_APP, event.id);
        counts.count_event(&event.name);
        counts.bytes += event.payload.len() as i64;
        for route in &event.filtered {
            tally.of(event.app, route.endpoint, event.id).filtered += 1;
        }
        for route in &event.routed {
            let counts = tally.of(event.app, route.endpoint, event.id);
            counts.count_event(&event.name);
            counts.deliveries += 1;
            deliveries.push((event, route));
        }
    }
    let (apps, versions): (Vec<AppId>, Vec<i64>) = oldest_seen.into_iter().unzip();
    let packs = format::seen_finished();
    let payloads = column(events, |event| if packs { pack_payload(&event.payload) } else { event.payload[..].into() });
    let unpacked_bytes: Vec<Option<i32>> = std::iter::zip(events, &payloads)
        .map(|(event, stored)| (stored.len() != event.payload.len()).then_some(event.payload.len() as i32))
        .collect();

    let Accepted { due_at, stale } = connection
        .query_one(
            ACCEPT,
            &[
                &apps,
                &versions,
                &column(events, |event| event.app),
                &column(events, |event| event.id),
                &column(events, |event| &event.name),
                &column(events, |event| &event.idempotency_key),
                &column(events, |event| Route::numbers(&event.routed)),
                &column(events, |event| Route::numbers(&event.filtered)),
                &column(events, |event| Route::numbers(&event.missed)),
                &column(&payloads, |payload| &payload[..]),
                &unpacked_bytes,
                &column(events, |event| array_text(&event.options.channels)),
                &column(events, |event| array_text(&event.options.tags)),
                &column(events, |event| &event.options.ordering_key),
                &column(events, |event| event.options.deliver_at),
                &column(events, |event| &event.options.content_type),
                &column(events, |event| &event.options.traceparent),
                &column(events, |event| &event.uid),
                &column(&deliveries, |(event, route)| event.id.delivery_to(route.number)),
                &column(&deliveries, |(event, _)| event.app),
                &column(&deliveries, |(_, route)| route.endpoint),
                &column(&deliveries, |(event, _)| event.id),
                &column(&deliveries, |(event, _)| event.payload.len() as i32),
                &column(&deliveries, |(event, _)| &event.name),
                &column(&deliveries, |(event, _)| event.options.deliver_at),
                &tally.changes(),
            ],
        )
        .await?;
    Ok(if stale.is_empty() { Acceptance::Stored { due_at } } else { Acceptance::Stale(stale) })
}
