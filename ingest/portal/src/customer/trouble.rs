//! What an endpoint is not getting, why, and how to get it again.

use axum::response::Response;
use axum::routing::post;
use hookhaul_api::extract::Id;
use hookhaul_control::access::{Manage, Resend};
use hookhaul_control::deliveries::{self, Delivery, DeliveryFilter, StatusFilter};
use hookhaul_control::health::{self, Backlog};
use hookhaul_control::page::Paging;
use hookhaul_control::replays::{self, Recovery};
use hookhaul_shared::advice::advice;
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::{Endpoint, EndpointId, EndpointType};
use maud::{Markup, html};

use super::endpoint::address;
use super::status::answer;
use crate::fields::Fields;
use crate::routes::Routes;
use crate::view::parts::{Tone, from_now, notice};
use crate::view::words::{Done, counted, counted_up_to_limit, for_input, number};
use crate::visit::AppVisit;

pub fn routes() -> Routes {
    Routes::new().route("/endpoints/{id}/recover", post(recover)).route("/endpoints/{id}/dismiss", post(dismiss))
}

async fn recover(visit: AppVisit, Id(id): Id<EndpointId>) -> Result<Response> {
    let (app, since) = (visit.access()?, visit.fields.required("since")?);
    let recovery = |dry_run| Recovery { since, rate_per_second: None, dry_run: Some(dry_run) };
    if replays::recover(&app, id, recovery(true)).await?.total_count == 0 {
        return Err(Error::conflict("nothing that failed or was missed since then is left to send"));
    }
    let queued = counted(replays::recover(&app, id, recovery(false)).await?.total_count, "event");
    visit
        .done_saying(Tone::Busy, format!("The endpoint is enabled. Recovering {queued}."), &address(&visit, id, ""))
        .await
}

async fn dismiss(visit: AppVisit, Id(id): Id<EndpointId>) -> Result<Response> {
    health::dismiss(&visit.access()?, id).await?;
    Ok(visit.done(Done::Dismissed, &address(&visit, id, "")))
}

pub async fn trouble(visit: &AppVisit, endpoint: &Endpoint, recent: &[Delivery]) -> Result<Markup> {
    let (backlog, health) = (health::backlog(&visit.open, endpoint.id).await?, endpoint.health);
    let failures = counted(health.failure_count, "failed attempt");
    let (tone, what) = match (health.auto_disabled_at, endpoint.config.is_active) {
        (Some(at), _) => (Tone::Bad, html! { "This endpoint was disabled " (from_now(at)) ", after " (failures) "." }),
        (_, false) => (Tone::Quiet, html! { "This endpoint was disabled by hand." }),
        _ if health.failure_count > 0 => (
            Tone::Warning,
            html! {
                "This endpoint is failing: " (failures) " in a row" @if let Some(at) = health.failing_since { ", the first " (from_now(at)) } "."
            },
        ),
        _ if backlog.recoverable > 0 => (Tone::Quiet, html! { "Some events never reached this endpoint." }),
        _ => return Ok(html! {}),
    };
    let replays = replays::list(&visit.open, &Paging { limit: Some(10), ..Paging::default() }).await?.data;
    let under_way = replays.iter().find(|task| {
        task.completed_at.is_none()
            && task.criteria.as_ref().is_some_and(|it| it.lacking_only && it.endpoint == Some(endpoint.id))
    });
    let body = html! {
        div {
            strong { (what) }
            @if health.failure_count > 0 { (cause(visit, endpoint.id, recent).await?) }
            (cost(visit, endpoint, &backlog))
        }
        @if let Some(task) = under_way {
            a.button href=(visit.to(format!("/replays/{}", task.task_id))) {
                "Recovering: " (number(task.processed)) " of " (number(task.total_count)) " queued"
            }
        } @else if visit.may::<Resend>() {
            (cure(visit, endpoint.id, &backlog))
        }
    };
    Ok(notice(tone, body))
}

/// The newest deliveries may all be held, so the last that was given up is looked at too.
async fn cause(visit: &AppVisit, id: EndpointId, recent: &[Delivery]) -> Result<Markup> {
    let filter =
        DeliveryFilter { endpoint_id: Some(id), status: Some(StatusFilter::PermanentlyFailed), ..Default::default() };
    let given_up = deliveries::list(&visit.open, &filter, &Paging { limit: Some(1), ..Paging::default() }).await?.data;
    let attempted = recent.iter().chain(&given_up).filter_map(|delivery| Some((delivery.last_attempt_at?, delivery)));
    let explained = attempted.filter_map(|(at, it)| Some((at, it, advice(it.http_status_code, it.error.as_deref())?)));
    Ok(html! {
        @if let Some((_, last, advice)) = explained.max_by_key(|(at, ..)| *at) {
            p {
                "The last ended in "
                a href=(visit.to(format!("/deliveries/{}", last.delivery_id))) { (answer(last.http_status_code, last.error.as_deref())) }
                ". " (advice)
            }
        }
    })
}

fn cost(visit: &AppVisit, endpoint: &Endpoint, backlog: &Backlog) -> Markup {
    let list = |status: &str| visit.to(format!("/deliveries?endpoint_id={}&status={status}", endpoint.id));
    let kinds = [
        (backlog.recoverable - backlog.missed, "permanently_failed", "failed"),
        (backlog.missed, "missed", "came while it was disabled"),
    ];
    html! {
        ul {
            @if let Some(since) = backlog.since {
                li {
                    "Failed or missed: " (counted_up_to_limit(backlog.recoverable, "event")) ", the first " (from_now(since)) ". "
                    @for (count, status, words) in kinds.into_iter().filter(|(count, ..)| *count > 0) {
                        a href=(list(status)) { (number(count)) " " (words) } ". "
                    }
                    "Once the receiver works again, Recover sends them" @if !endpoint.config.is_active { " and enables the endpoint" } "."
                }
            }
            @if backlog.waiting > 0 {
                li {
                    "Waiting: " a href=(list("pending")) { (counted_up_to_limit(backlog.waiting, "delivery")) }
                    @match (endpoint.config.is_active, endpoint.config.spec.destination.kind) {
                        (false, _) => ", held until it is enabled.",
                        (true, EndpointType::Poll) => ", for the next poll.",
                        (true, _) => ", to be tried again on schedule.",
                    }
                }
            }
        }
    }
}

fn cure(visit: &AppVisit, id: EndpointId, backlog: &Backlog) -> Markup {
    html! {
        @if let Some(since) = backlog.since {
            @let some = Fields::default().with("endpoint_id", Some(id)).with("start_date", Some(for_input(since)));
            .actions {
                (visit.post(&address(visit, id, "/recover"), html! {
                    input type="hidden" name="since" value=(since.to_rfc3339());
                    button.primary { "Recover" }
                }))
                a.button href=(visit.to(format!("/replays/new?{}", some.query()))) { "Choose some" }
                @if visit.may::<Manage>() {
                    (visit.confirm(&address(visit, id, "/dismiss"), "Dismiss", "Stop offering these events?", html! {
                        p { "They are not sent, and this page no longer counts them. A replay can still send them." }
                    }))
                }
            }
        }
    }
}
