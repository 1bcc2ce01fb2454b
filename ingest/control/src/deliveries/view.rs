//! A delivery as callers see it: its row, its latest attempt, and why it is held.

use std::collections::BTreeMap;

use hookhaul_shared::advice::advice;
use hookhaul_shared::model::{DeliveryId, Ending, EndpointId, EventId, SentRequest, Status, Time};
use hookhaul_shared::store::packing::{Exchange, unpack_answer};
use hookhaul_shared::store::selection::SUCCEEDED;
use hookhaul_shared::{concatcp, keywords, row};
use serde::Serialize;
use utoipa::ToSchema;

use crate::access::{Manage, OpenApp};
use crate::payloads::Content;

keywords! {
    /// Whether an attempt came of the schedule, or of a retry or a replay that someone asked for.
    AttemptTrigger {
        Scheduled = "scheduled",
        Manual = "manual",
    }
}

keywords! {
    /// Why a delivery is not being sent, other than to await its retry.
    HoldReason {
        Scheduled = "scheduled",
        AppInactive = "app_inactive",
        EndpointDisabled = "endpoint_disabled",
        Ordered = "ordered",
        MaxConcurrency = "max_concurrency",
        RateLimit = "rate_limit",
        AwaitingPoll = "awaiting_poll",
        AwaitingBatch = "awaiting_batch",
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
    /// When it last arrived, if it has been sent again since and that has not succeeded.
    #[schema(value_type = Option<String>, format = DateTime)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arrived_earlier_at: Option<Time>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct DeliveryDetails {
    #[serde(flatten)]
    pub delivery: Delivery,
    #[serde(flatten)]
    pub content: Content,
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
    /// Where it went. This and `trigger` are null for an attempt that was stored in format 1.
    pub url: Option<String>,
    pub trigger: Option<AttemptTrigger>,
    /// If it failed: what is wrong, and who can mend it.
    pub advice: Option<String>,
    /// Null without a transformation, and for a caller who may not see secrets or the whole payload.
    pub request: Option<SentRequest>,
}

row! {
    /// A row of `deliveries`, with the columns of its latest attempt if it has had one.
    pub struct StoredDelivery {
        id: DeliveryId,
        endpoint_id: EndpointId,
        event_name: String,
        status: Status,
        attempt_number: i32,
        due_at: Option<Time>,
        reason: Option<String>,
        max_attempts: i32,
        hold_reason: Option<HoldReason>,
        arrived_earlier_at: Option<Time>,
        started_at: Option<Time>,
        response_time_ms: Option<i32>,
        http_status: Option<i32>,
        error: Option<String>,
    }
}

row! {
    pub struct StoredAttempt {
        number: i32,
        started_at: Time,
        response_time_ms: i32,
        http_status: Option<i32>,
        error: Option<String>,
        response_headers: Option<String>,
        response_body: Option<String>,
        manual: Option<bool>,
        url: Option<String>,
        answer: Option<Vec<u8>>,
    }
}

pub const DELIVERIES: &str =
    "SELECT id, app_id, endpoint_id, event_name, status, attempt_number, due_at, reason FROM deliveries";

/// Of the delivery `$1` in the app `$2`.
pub const ATTEMPTS: &str = "
    SELECT * FROM (
        SELECT number, started_at, response_time_ms, http_status, error, response_headers, response_body, manual, url, answer
        FROM separate_attempts WHERE delivery_id = $1
        UNION ALL
        SELECT 1, started_at, response_time_ms, http_status, NULL, NULL, NULL, false, url, answer
        FROM finished WHERE app_id = $2 AND id = $1 AND started_at IS NOT NULL) AS attempts";

/// A `StoredDelivery` for each of the `DELIVERIES` in `page`. Holding a delivery writes nothing, so the reason is
/// worked out here.
pub const SHOWN: &str = concatcp!("
    SELECT page.*, (spec -> 'max_retries')::integer AS max_attempts, started_at, response_time_ms, http_status, error,
           (SELECT max(started_at) FROM attempts
            WHERE page.status <> 'delivered' AND delivery_id = page.id AND ", SUCCEEDED, ") AS arrived_earlier_at,
           CASE WHEN page.status <> 'pending' THEN NULL
                WHEN page.due_at > now() THEN CASE WHEN page.attempt_number = 0 THEN 'scheduled' END
                WHEN NOT (SELECT is_active FROM apps WHERE id = page.app_id) THEN 'app_inactive'
                WHEN NOT is_active THEN 'endpoint_disabled'
                WHEN spec ->> 'type' = 'poll' THEN 'awaiting_poll'
                WHEN spec -> 'ordered' = 'true' THEN 'ordered'
                WHEN spec ->> 'max_concurrency' IS NOT NULL AND (spec ->> 'rate_limit_config' IS NULL OR (spec -> 'max_concurrency')::integer <= (
                    SELECT count(*) FROM work WHERE lease_until >= now()
                       AND id = ANY((SELECT in_flight FROM limit_ledgers WHERE endpoint_id = page.endpoint_id)::uuid[]))) THEN 'max_concurrency'
                WHEN spec ->> 'rate_limit_config' IS NOT NULL THEN 'rate_limit'
                WHEN spec ? 'batch' THEN 'awaiting_batch' END AS hold_reason
    FROM page
    CROSS JOIN LATERAL (SELECT is_active, spec FROM endpoint_states WHERE id = page.endpoint_id LIMIT 1) AS endpoint
    LEFT JOIN LATERAL (
        SELECT started_at, response_time_ms, http_status::integer, NULL AS error FROM finished
        WHERE page.status = 'delivered' AND app_id = page.app_id AND id = page.id AND started_at IS NOT NULL
        UNION ALL
        SELECT started_at, response_time_ms, http_status, error FROM attempts
        WHERE delivery_id = page.id AND number = page.attempt_number LIMIT 1) AS latest ON true");

impl StoredDelivery {
    pub fn shown(self, app: &OpenApp) -> Delivery {
        let Self { id, status, attempt_number, .. } = self;
        let unattempted = self.reason.filter(|reason| Ending::UNATTEMPTED.contains(&reason.as_str()));
        Delivery {
            delivery_id: id,
            deployment_id: app.service.deployment_id.clone(),
            app_slug: app.slug.clone(),
            endpoint_id: self.endpoint_id,
            event_id: id.event(),
            event_name: self.event_name,
            status,
            hold_reason: self.hold_reason,
            attempt_number,
            max_attempts: self.max_attempts,
            http_status_code: self.http_status,
            response_time_ms: self.response_time_ms,
            error: unattempted.or(self.error.map(|error| app.redaction.error(error))),
            timestamp: id.time(),
            last_attempt_at: self.started_at,
            next_retry_at: self.due_at.filter(|_| status == Status::Pending && attempt_number > 0),
            arrived_earlier_at: self.arrived_earlier_at,
        }
    }
}

impl StoredAttempt {
    pub fn shown(self, app: &OpenApp, delivery: DeliveryId) -> Attempt {
        let (mut error, advice) = (self.error.clone(), advice(self.http_status, self.error.as_deref()));
        let (redaction, has_answer) = (&app.redaction, self.answer.is_some());
        let Exchange { headers, body, request } = match self.answer.map(|stored| unpack_answer(stored, delivery)) {
            None => Exchange { headers: self.response_headers, body: self.response_body, request: None },
            Some(answer) => answer.inspect_err(|damage| error = Some(damage.to_string())).unwrap_or_default(),
        };
        Attempt {
            attempt_number: self.number,
            timestamp: self.started_at,
            http_status_code: self.http_status,
            response_time_ms: self.response_time_ms,
            error: error.map(|error| redaction.error(error)),
            response_body: redaction.body(body),
            response_headers: headers.map(|lines| redaction.headers(by_name(&lines))),
            url: self.url.map(|url| redaction.url(app.caller.shown_url(&url), has_answer.then_some(request.is_some()))),
            trigger: self.manual.map(|manual| if manual { AttemptTrigger::Manual } else { AttemptTrigger::Scheduled }),
            advice,
            request: request.filter(|_| app.caller.may::<Manage>() && !redaction.has_paths()),
        }
    }
}

/// Values of a repeated header are joined, as HTTP allows.
fn by_name(lines: &str) -> BTreeMap<String, String> {
    let mut headers: BTreeMap<String, String> = BTreeMap::new();
    for (name, value) in lines.lines().filter_map(|line| line.split_once(": ")) {
        headers
            .entry(name.to_owned())
            .and_modify(|values| *values = format!("{values}, {value}"))
            .or_insert_with(|| value.to_owned());
    }
    headers
}
