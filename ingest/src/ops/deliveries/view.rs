//! A delivery as callers see it: its row, its latest attempt, and why it is held.

use std::collections::BTreeMap;

use hookhaul_shared::keywords;
use hookhaul_shared::model::{DeliveryId, Ending, EndpointId, EventId, Status, Time};
use hookhaul_shared::store::Row;
use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::access::OpenApp;

keywords! {
    /// Why a delivery that is due is not being sent.
    HoldReason {
        AppInactive = "app_inactive",
        EndpointDisabled = "endpoint_disabled",
        Ordered = "ordered",
        MaxConcurrency = "max_concurrency",
        RateLimit = "rate_limit",
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Delivery {
    pub delivery_id: DeliveryId,
    pub deployment_id: String,
    pub app_slug: String,
    pub endpoint_id: EndpointId,
    pub event_id: EventId,
    pub event_name: String,
    pub status: Status,
    pub hold_reason: Option<HoldReason>,
    /// Attempts so far. It keeps counting through retries and replays.
    pub attempt_number: i32,
    pub max_attempts: i32,
    pub http_status_code: Option<i32>,
    pub response_time_ms: Option<i32>,
    pub error: Option<String>,
    /// When the event was accepted.
    #[schema(value_type = String, format = DateTime)]
    pub timestamp: Time,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_attempt_at: Option<Time>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub next_retry_at: Option<Time>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct DeliveryDetails {
    #[serde(flatten)]
    pub delivery: Delivery,
    /// Null once the event is erased.
    #[schema(value_type = Value)]
    pub payload: Option<Box<RawValue>>,
    /// The first 4 KiB.
    pub response_body: Option<String>,
    pub response_headers: Option<BTreeMap<String, String>>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Attempt {
    pub attempt_number: i32,
    #[schema(value_type = String, format = DateTime)]
    pub timestamp: Time,
    pub http_status_code: Option<i32>,
    pub response_time_ms: i32,
    pub error: Option<String>,
    pub response_body: Option<String>,
    pub response_headers: Option<BTreeMap<String, String>>,
}

/// What `Delivery::from_row` reads, for the rows of `deliveries` in `page`. Holding a delivery writes
/// nothing, so the reason is worked out here.
pub const SHOWN: &str = "
    SELECT page.*, e.max_attempts, latest.*,
           CASE WHEN page.status <> 'pending' OR page.due_at > now() THEN NULL
                WHEN NOT (SELECT is_active FROM apps WHERE id = page.app_id) THEN 'app_inactive'
                WHEN NOT e.is_active THEN 'endpoint_disabled'
                WHEN e.ordered THEN 'ordered'
                WHEN e.max_concurrency IS NOT NULL AND (e.rate_limit IS NULL OR e.max_concurrency <= (
                    SELECT count(*) FROM work WHERE lease_until >= now()
                       AND id = ANY((SELECT in_flight FROM limit_ledgers WHERE endpoint_id = e.id)::uuid[]))) THEN 'max_concurrency'
                WHEN e.rate_limit IS NOT NULL THEN 'rate_limit' END AS hold_reason
    FROM page
    CROSS JOIN LATERAL (SELECT * FROM endpoints WHERE id = page.endpoint_id LIMIT 1) AS e
    LEFT JOIN LATERAL (SELECT * FROM attempts WHERE delivery_id = page.id AND number = page.attempt_number LIMIT 1) AS latest ON true";

impl Delivery {
    pub fn from_row(app: &OpenApp, row: &Row) -> Self {
        let (id, status, attempt_number): (DeliveryId, Status, i32) =
            (row.get("id"), row.get("status"), row.get("attempt_number"));
        let unattempted =
            row.get::<_, Option<String>>("reason").filter(|reason| Ending::UNATTEMPTED.contains(&reason.as_str()));
        Self {
            delivery_id: id,
            deployment_id: app.service.deployment_id.clone(),
            app_slug: app.slug.clone(),
            endpoint_id: row.get("endpoint_id"),
            event_id: id.event(),
            event_name: row.get("event_name"),
            status,
            hold_reason: row.get("hold_reason"),
            attempt_number,
            max_attempts: row.get("max_attempts"),
            http_status_code: row.get("http_status"),
            response_time_ms: row.get("response_time_ms"),
            error: unattempted.or_else(|| row.get("error")),
            timestamp: id.time(),
            last_attempt_at: row.get("started_at"),
            next_retry_at: row
                .get::<_, Option<Time>>("due_at")
                .filter(|_| status == Status::Pending && attempt_number > 0),
        }
    }
}

impl Attempt {
    pub fn from_row(row: &Row) -> Self {
        Self {
            attempt_number: row.get("number"),
            timestamp: row.get("started_at"),
            http_status_code: row.get("http_status"),
            response_time_ms: row.get("response_time_ms"),
            error: row.get("error"),
            response_body: row.get("response_body"),
            response_headers: response_headers(row),
        }
    }
}

/// Values of a repeated header are joined, as HTTP allows.
pub fn response_headers(attempt: &Row) -> Option<BTreeMap<String, String>> {
    let mut headers: BTreeMap<String, String> = BTreeMap::new();
    for (name, value) in
        attempt.get::<_, Option<&str>>("response_headers")?.lines().filter_map(|line| line.split_once(": "))
    {
        headers
            .entry(name.to_owned())
            .and_modify(|values| *values = format!("{values}, {value}"))
            .or_insert_with(|| value.to_owned());
    }
    Some(headers)
}
