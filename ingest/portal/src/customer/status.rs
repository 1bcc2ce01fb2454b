//! Where an endpoint or a delivery stands, in a word and in a sentence.

use std::collections::BTreeMap;

use hookhaul_shared::model::{Ending, Endpoint, EndpointId, Status};
use http::StatusCode;
use maud::{Markup, html};

use crate::view::parts::{Tone, badge, from_now, time};
use crate::view::words::{counted, sentence};
use crate::visit::AppVisit;
use hookhaul_control::deliveries::{Delivery, HoldReason};
use hookhaul_control::events::SkipReason;

pub type Names = BTreeMap<EndpointId, String>;

pub fn endpoint_link(visit: &AppVisit, names: &Names, id: EndpointId) -> Markup {
    html! {
        @match names.get(&id) {
            Some(url) => a.url href=(visit.to(format!("/endpoints/{id}"))) { (url) },
            None => span.muted { "A deleted endpoint" },
        }
    }
}

pub fn endpoint_options(names: &Names) -> impl Iterator<Item = (String, &str)> {
    [(String::new(), "Any")].into_iter().chain(names.iter().map(|(id, url)| (id.to_string(), url.as_str())))
}

pub fn endpoint_badges(endpoint: &Endpoint) -> Markup {
    let (tone, word) = match endpoint.health {
        health if health.auto_disabled_at.is_some() => (Tone::Bad, "Disabled"),
        _ if !endpoint.config.is_active => (Tone::Quiet, "Disabled"),
        health if health.failure_count > 0 => (Tone::Warning, "Failing"),
        _ => (Tone::Good, "Active"),
    };
    let is_plain = ["http://", "amqp://"].iter().any(|scheme| endpoint.config.url().starts_with(scheme));
    html! { (badge(tone, word)) @if is_plain { " " (badge(Tone::Warning, "Not encrypted")) } }
}

pub fn delivery_state(delivery: &Delivery) -> (Tone, &'static str) {
    match delivery.status {
        Status::Pending if delivery.hold_reason == Some(HoldReason::Scheduled) => (Tone::Busy, "Scheduled"),
        Status::Pending if is_awaited(delivery) && delivery.attempt_number == 0 => (Tone::Busy, "Waiting"),
        Status::Pending if delivery.hold_reason.is_some() && !is_awaited(delivery) => (Tone::Warning, "Held"),
        Status::Pending if delivery.attempt_number > 0 => (Tone::Warning, "Retrying"),
        Status::Pending => (Tone::Busy, "Waiting"),
        Status::Delivering => (Tone::Busy, "Sending"),
        Status::Delivered => (Tone::Good, "Delivered"),
        Status::Failed if is_cancelled(delivery) => (Tone::Quiet, "Cancelled"),
        Status::Failed | Status::Expired if delivery.arrived_earlier_at.is_some() => (Tone::Warning, "Resend failed"),
        Status::Failed => (Tone::Bad, "Failed"),
        Status::Expired => (Tone::Bad, "Expired"),
    }
}

/// Whether it waits as every event of its endpoint does, which is no sign of trouble.
fn is_awaited(delivery: &Delivery) -> bool {
    matches!(delivery.hold_reason, Some(HoldReason::AwaitingPoll | HoldReason::AwaitingBatch))
}

pub fn is_cancelled(delivery: &Delivery) -> bool {
    delivery.error.as_deref() == Some(Ending::CANCELLED)
}

/// What came of an attempt: "503 Service Unavailable", or why there was no answer. A queue and a poller give no status.
pub fn answer(status: Option<i32>, error: Option<&str>) -> String {
    if status.unwrap_or(0) == 0 && error.is_none() {
        return "Confirmed".to_owned();
    }
    let status = status.and_then(|status| StatusCode::from_u16(status.try_into().ok()?).ok());
    let status = status.map(|status| format!("{} {}", status.as_u16(), status.canonical_reason().unwrap_or_default()));
    [status.as_deref().map(str::trim_end), error].into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub fn explained(delivery: &Delivery) -> Markup {
    let last = answer(delivery.http_status_code, delivery.error.as_deref());
    html! {
        @match (delivery.status, delivery.hold_reason, delivery.next_retry_at) {
            (Status::Pending, Some(reason), _) => { (held(reason)) @if !is_awaited(delivery) { " Being held uses up no attempt." } },
            (Status::Pending, _, Some(at)) => { "The last attempt ended in " (last) ". The next is due " (from_now(at)) "." },
            (Status::Pending, _, None) => "It is waiting for its first attempt.",
            (Status::Delivering, _, _) => "An attempt is under way.",
            (Status::Delivered, _, _) if delivery.http_status_code.is_none() => "The endpoint confirmed that it has the event.",
            (Status::Delivered, _, _) => { "The endpoint answered " (last) "." },
            (Status::Failed, _, _) if is_cancelled(delivery) => "The endpoint's transformation chose not to send it.",
            (Status::Failed, _, _) => { (sentence(&last)) " That kind of failure is not retried by itself." },
            (Status::Expired, _, _) => { "It was given up after " (counted(delivery.attempt_number, "attempt")) ". " (sentence(&last)) },
        }
        @if let Some(at) = delivery.arrived_earlier_at { " It did arrive earlier, on " (time(at)) "." }
    }
}

fn held(reason: HoldReason) -> &'static str {
    match reason {
        HoldReason::Scheduled => "It is held until the time that its publisher set.",
        HoldReason::AppInactive => "It is held until the app is active again.",
        HoldReason::EndpointDisabled => "It is held until its endpoint is enabled again.",
        HoldReason::Ordered => "It waits for its turn, because the endpoint takes deliveries in order.",
        HoldReason::MaxConcurrency => "It waits because the endpoint has as many requests open as it allows.",
        HoldReason::RateLimit => "It waits because the endpoint has reached its rate limit.",
        HoldReason::AwaitingPoll => "It waits for a poll to take it.",
        HoldReason::AwaitingBatch => "It waits for its batch to fill.",
    }
}

pub fn skipped(reason: SkipReason) -> &'static str {
    match reason {
        SkipReason::Filtered => "Its filter did not match the payload.",
        SkipReason::EndpointDisabled => "It was disabled. Recover it to send this event.",
        SkipReason::NotSubscribed => "It was not subscribed to this event, or to any of its channels.",
    }
}
