//! One delivery, with each of its attempts.

use axum::response::Response;
use axum::routing::{get, post};
use hookhaul_shared::model::{DeliveryId, Status};
use maud::{Markup, html};

use super::endpoint::address;
use super::events::payload_card;
use super::request::request;
use super::status::{answer, delivery_state, endpoint_link, explained};
use crate::routes::Routes;
use crate::view::parts::{PAGE_SIZE, Tone, card, code, facts, from_now, heading, notice, time};
use crate::view::words::{Done, milliseconds};
use crate::visit::AppVisit;
use hookhaul_api::extract::Id;
use hookhaul_control::access::{Manage, Resend};
use hookhaul_control::deliveries::{self, Attempt, AttemptTrigger, DeliveryDetails, HoldReason};
use hookhaul_control::endpoints;
use hookhaul_control::page::Paging;
use hookhaul_shared::error::Result;

pub fn routes() -> Routes {
    Routes::new().route("/deliveries/{id}", get(show)).route("/deliveries/{id}/retry", post(retry))
}

async fn retry(visit: AppVisit, Id(id): Id<DeliveryId>) -> Result<Response> {
    let (retried, page) = (deliveries::retry(&visit.access()?, id).await?, visit.to(format!("/deliveries/{id}")));
    let until = match retried.hold_reason {
        Some(HoldReason::EndpointDisabled) => "its endpoint is enabled",
        Some(HoldReason::AppInactive) => "the app is active",
        _ => return Ok(visit.done(Done::Retried, &page)),
    };
    visit.done_saying(Tone::Warning, format!("The delivery is queued, but is not sent until {until}."), &page).await
}

async fn show(visit: AppVisit, Id(id): Id<DeliveryId>) -> Result<Response> {
    let DeliveryDetails { delivery, content, .. } = deliveries::get(&visit.open, id).await?;
    let before_latest = (i64::from(delivery.attempt_number) - PAGE_SIZE).max(0).to_string();
    let attempts =
        deliveries::attempts(&visit.open, id, &Paging { cursor: Some(before_latest), ..Paging::default() }).await?.data;
    let names = endpoints::names(&visit.open).await?;
    let endpoint = match names.contains_key(&delivery.endpoint_id) {
        true => Some(endpoints::get(&visit.open, delivery.endpoint_id).await?.config),
        false => None,
    };
    let is_http = endpoint.as_ref().is_none_or(|it| it.spec.destination.http_url().is_some());
    let has_script = endpoint.is_some_and(|it| it.secrets.transformation.is_some());

    let (here, (tone, state)) = (&visit.frame.path, delivery_state(&delivery));
    let can_retry = visit.may::<Resend>() && !content.is_erased() && names.contains_key(&delivery.endpoint_id);
    let retry = html! {
        @match delivery.status {
            _ if !can_retry => {},
            Status::Delivering => {},
            Status::Delivered => (visit.confirm(&format!("{here}/retry"), "Resend", "Send it again?", html! {
                p { "The endpoint has this event already, and gets it once more with the same id." }
            })),
            _ => (visit.post(&format!("{here}/retry"), html! { button.primary { "Retry now" } })),
        }
    };
    let details = [
        ("Endpoint", endpoint_link(&visit, &names, delivery.endpoint_id)),
        (
            "Event",
            html! { a href=(visit.to(format!("/events/{}", delivery.event_id))) { code { (delivery.event_id) } } },
        ),
        ("Delivery", html! { code { (id) } }),
    ];
    let timeline = html! {
        ol.timeline {
            @if let Some(at) = delivery.next_retry_at.filter(|_| delivery.hold_reason.is_none()) {
                li.quiet { strong { "Next attempt " (from_now(at)) } p.hint { (time(at)) } }
            }
            @for (age, attempt) in attempts.iter().rev().enumerate() { (attempt_item(attempt, age == 0, is_http)) }
            li.quiet { strong { "Event accepted" } p.hint { (time(delivery.timestamp)) } }
        }
    };
    let body = html! {
        .stack id="delivery" data-live=[(!Status::FINISHED.contains(&delivery.status)).then_some(here)] {
            (heading(&delivery.event_name, "A delivery of this event to one endpoint.", retry))
            (notice(tone, html! {
                p { strong { (state) ". " } (explained(&delivery)) }
                @if delivery.hold_reason == Some(HoldReason::EndpointDisabled) {
                    a.button href=(visit.to(format!("/endpoints/{}", delivery.endpoint_id))) { "Go to the endpoint" }
                } @else if has_script && visit.may::<Manage>() && !content.is_erased() {
                    a.button href=(address(&visit, delivery.endpoint_id, &format!("/transformation?event={}", delivery.event_id))) {
                        "Try the transformation on it"
                    }
                }
            }))
            .halves {
                div { (card("Attempts", timeline)) }
                div { (card("Details", facts(details))) (payload_card(&content)) }
            }
        }
    };
    Ok(visit.page("Delivery", body))
}

fn attempt_item(attempt: &Attempt, is_latest: bool, is_http: bool) -> Markup {
    let has_succeeded = attempt.http_status_code.map_or(attempt.error.is_none(), |status| (200..300).contains(&status));
    let tone = if has_succeeded { Tone::Good } else { Tone::Bad };
    let headers = attempt.response_headers.iter().flatten().map(|(name, value)| format!("{name}: {value}\n"));
    let response = format!("{}\n{}", headers.collect::<String>(), attempt.response_body.as_deref().unwrap_or_default());
    html! {
        li.(tone.class()) {
            strong { (answer(attempt.http_status_code, attempt.error.as_deref())) }
            p.hint { "Attempt " (attempt.attempt_number) " · " (time(attempt.timestamp)) " · " (milliseconds(attempt.response_time_ms.into()))
                @if attempt.trigger == Some(AttemptTrigger::Manual) { " · Asked for by hand" }
            }
            @if let Some(url) = &attempt.url { p.hint { "To " span.url { (url) } } }
            @if let Some(advice) = attempt.advice.as_ref().filter(|_| is_latest) { p { (advice) } }
            @if let Some(sent) = &attempt.request {
                @let first_line = attempt.url.as_ref().filter(|_| is_http).map(|url| format!("{} {url}", sent.method));
                details open[is_latest] {
                    summary { "What was sent" }
                    (request(first_line, &sent.headers, &sent.body))
                    p.hint { "As the transformation made it, up to 16 KiB, with its variables masked. The endpoint's headers and the signatures were added." }
                }
            }
            @if !response.trim().is_empty() { details open[is_latest] { summary { "Response" } (code(response.trim())) } }
        }
    }
}
