//! One endpoint: how it is doing, and what can be done to it.

use axum::response::Response;
use axum::routing::{get, post};
use chrono::Utc;
use hookhaul_shared::model::{Endpoint, EndpointId};
use maud::{Markup, html};

use super::deliveries::delivery_table;
use super::endpoint_details::details;
use super::signing::{rotation_button, schedule, timing};
use super::status::answer;
use crate::fields::Fields;
use crate::routes::Routes;
use crate::view::form::Form;
use crate::view::parts::{Tone, card, code, from_now, heading, notice, secret};
use crate::view::words::{Done, counted, counted_up_to_limit, for_input, milliseconds, sentence};
use crate::visit::AppVisit;
use hookhaul_api::extract::Id;
use hookhaul_control::access::Manage;
use hookhaul_control::deliveries::{self, Delivery, DeliveryFilter};
use hookhaul_control::endpoints;
use hookhaul_control::page::Paging;
use hookhaul_control::probes::{self, TestEvent, TestResult};
use hookhaul_control::replays::{self, Recovery};
use hookhaul_control::{catalogs, health, rotation};
use hookhaul_shared::error::Result;

pub fn routes() -> Routes {
    Routes::new()
        .route("/endpoints/{id}", get(show))
        .route("/endpoints/{id}/test", post(send_test))
        .route("/endpoints/{id}/recover", post(recover))
        .route("/endpoints/{id}/dismiss", post(dismiss))
        .route("/endpoints/{id}/enable", post(enable))
        .route("/endpoints/{id}/disable", post(disable))
        .route("/endpoints/{id}/rotate-secret", post(rotate_secret))
        .route("/endpoints/{id}/delete", post(delete))
}

pub fn address(visit: &AppVisit, id: EndpointId, rest: &str) -> String {
    visit.to(format!("/endpoints/{id}{rest}"))
}

/// What was just posted from the page.
struct Posted {
    test: Option<(Form, Option<TestResult>)>,
    recovery: Option<Form>,
}

async fn show(visit: AppVisit, Id(id): Id<EndpointId>) -> Result<Response> {
    let tested = visit.shown::<(String, TestResult)>().await?;
    let test = tested.map(|(typed, result)| (Form::of(Fields::read(typed.as_bytes())), Some(result)));
    page(&visit, id, &Posted { test, recovery: None }).await
}

async fn send_test(visit: AppVisit, Id(id): Id<EndpointId>) -> Result<Response> {
    let (app, fields) = (visit.access()?, &visit.fields);
    let tested = async {
        let event = TestEvent { event_name: fields.required("event_name")?, payload: fields.json("payload")? };
        probes::test_endpoint(&app, id, event).await
    };
    match tested.await {
        Ok(result) => visit.done_showing(&(fields.query(), result), &address(&visit, id, "")).await,
        Err(error) => {
            page(&visit, id, &Posted { test: Some((Form::refused(fields, error), None)), recovery: None }).await
        }
    }
}

async fn recover(visit: AppVisit, Id(id): Id<EndpointId>) -> Result<Response> {
    let app = visit.access()?;
    let started = async {
        let recovery = Recovery { since: visit.fields.required("since")?, rate_per_second: None, dry_run: None };
        replays::recover(&app, id, recovery).await
    };
    match started.await {
        Ok(_) => Ok(visit.done(Done::Recovering, &address(&visit, id, ""))),
        Err(error) => {
            page(&visit, id, &Posted { test: None, recovery: Some(Form::refused(&visit.fields, error)) }).await
        }
    }
}

async fn dismiss(visit: AppVisit, Id(id): Id<EndpointId>) -> Result<Response> {
    health::dismiss(&visit.access()?, id).await?;
    Ok(visit.done(Done::Dismissed, &address(&visit, id, "")))
}

async fn enable(visit: AppVisit, Id(id): Id<EndpointId>) -> Result<Response> {
    endpoints::reactivate(&visit.access()?, id).await?;
    Ok(visit.done(Done::Enabled, &address(&visit, id, "")))
}

async fn disable(visit: AppVisit, Id(id): Id<EndpointId>) -> Result<Response> {
    endpoints::update(&visit.access()?, id, |endpoint, _| {
        endpoint.is_active = false;
        Ok(())
    })
    .await?;
    Ok(visit.done(Done::Disabled, &address(&visit, id, "")))
}

async fn rotate_secret(visit: AppVisit, Id(id): Id<EndpointId>) -> Result<Response> {
    rotation::rotate_endpoint_secret(&visit.access()?, id, &timing(&visit)?).await?;
    Ok(visit.done(Done::Rotated, &address(&visit, id, "")))
}

async fn delete(visit: AppVisit, Id(id): Id<EndpointId>) -> Result<Response> {
    endpoints::delete(&visit.access()?, id).await?;
    Ok(visit.done(Done::Deleted, &visit.to("/endpoints")))
}

async fn page(visit: &AppVisit, id: EndpointId, posted: &Posted) -> Result<Response> {
    let endpoint = endpoints::get(&visit.open, id).await?;
    let filter = DeliveryFilter { endpoint_id: Some(id), ..Default::default() };
    let recent = deliveries::list(&visit.open, &filter, &Paging { limit: Some(10), ..Paging::default() }).await?.data;
    let body = html! {
        (heading(endpoint.config.url(), endpoint.config.spec.description.as_deref().unwrap_or_default(), actions(visit, &endpoint)))
        (trouble(visit, &endpoint, &recent, posted.recovery.as_ref()).await?)
        .columns {
            div {
                @if visit.may::<Manage>() { (test_card(visit, &endpoint, posted.test.as_ref()).await?) }
                (card("Recent deliveries", html! {
                    div id="recent" data-live=(address(visit, id, "")) {
                        @if recent.is_empty() {
                            p.muted { "None yet. The next event that this endpoint subscribes to appears here." }
                        } @else {
                            (delivery_table(visit, None, &recent))
                            a href=(visit.to(format!("/deliveries?endpoint_id={id}"))) { "See all of its deliveries" }
                        }
                    }
                }))
            }
            div { (card("Details", details(&endpoint))) (secret_card(visit, &endpoint)) }
        }
    };
    let page = visit.page("Endpoint", body);
    Ok(match posted.test.as_ref().map(|(form, _)| form).or(posted.recovery.as_ref()) {
        Some(form) => form.answer(page),
        None => page,
    })
}

fn actions(visit: &AppVisit, endpoint: &Endpoint) -> Markup {
    let to = |rest| address(visit, endpoint.id, rest);
    html! {
        @if visit.may::<Manage>() {
            a.button href=(to("/edit")) { "Edit" }
            @if endpoint.config.is_active {
                (visit.confirm(&to("/disable"), "Disable", "Disable this endpoint?", html! {
                    p { "What is waiting for it is held, and new events are noted as missed. You can recover both later." }
                }))
            } @else {
                (visit.post(&to("/enable"), html! { button { "Enable" } }))
            }
            (visit.confirm(&to("/delete"), "Delete", "Delete this endpoint?", html! {
                p { "What is waiting for it fails, and cannot be sent again. Its history stays." }
            }))
        }
    }
}

/// Why the endpoint is not getting its events, how many that is, and the way to put it right.
async fn trouble(visit: &AppVisit, endpoint: &Endpoint, recent: &[Delivery], refused: Option<&Form>) -> Result<Markup> {
    let backlog = health::backlog(&visit.open, endpoint.id).await?;
    let is_recovering = visit.fields.text("done") == Done::Recovering.as_str();
    let failures = counted(endpoint.health.failure_count, "failed attempt");
    let (tone, what) = match (endpoint.health.auto_disabled_at, endpoint.config.is_active) {
        (Some(at), _) => (Tone::Bad, html! { "This endpoint was disabled " (from_now(at)) ", after " (failures) "." }),
        (_, false) => (Tone::Quiet, html! { "This endpoint was disabled by hand." }),
        _ if endpoint.health.failure_count > 0 => {
            (Tone::Warning, html! { "This endpoint is failing: " (failures) " in a row." })
        }
        _ if refused.is_some() || backlog.recoverable > 0 && !is_recovering => {
            (Tone::Quiet, html! { "Some events never reached this endpoint." })
        }
        _ => return Ok(html! {}),
    };
    let attempted =
        recent.iter().filter(|delivery| delivery.last_attempt_at.is_some() && endpoint.health.failure_count > 0);
    let last = attempted.max_by_key(|delivery| delivery.last_attempt_at);
    let fresh = Form::of(Fields::default().with("since", Some(for_input(backlog.since.unwrap_or_else(Utc::now)))));
    let form = refused.unwrap_or(&fresh);
    let body = html! {
        div {
            strong { (what) }
            @if let Some(last) = last { p { "The last ended in " (answer(last.http_status_code, last.error.as_deref())) "." } }
            p {
                "Waiting: " (counted_up_to_limit(backlog.waiting, "delivery")) ". Failed or missed: "
                (counted_up_to_limit(backlog.recoverable, "event")) "."
            }
        }
        @if visit.may::<Manage>() && (backlog.recoverable > 0 || !endpoint.config.is_active || refused.is_some()) {
            (visit.post(&address(visit, endpoint.id, "/recover"), html! {
                .inline { (form.time("since", "Resend those since (UTC)", "")) button.primary { "Recover" } }
                (form.rest())
            }))
            @if backlog.recoverable > 0 {
                (visit.confirm(&address(visit, endpoint.id, "/dismiss"), "Dismiss", "Stop offering these events?", html! {
                    p { "They are not sent, and this page no longer counts them. A replay can still send them." }
                }))
            }
        }
    };
    Ok(notice(tone, body))
}

async fn test_card(
    visit: &AppVisit,
    endpoint: &Endpoint,
    posted: Option<&(Form, Option<TestResult>)>,
) -> Result<Markup> {
    let known = catalogs::offered_to(&visit.open).await?;
    let names =
        endpoint.config.subscriptions.iter().map(|one| &one.event_name).chain(known.iter().map(|one| &one.name));
    let suggested = names.map(String::as_str).find(|name| !name.contains('*')).unwrap_or("ping");
    let fresh = (Form::of(Fields::default().with("event_name", Some(suggested))), None);
    let (form, result) = posted.unwrap_or(&fresh);
    let fields = html! {
        .inline { (form.text("event_name", "Event", "")) button { "Send test" } }
        details open[form.values.has("payload")] {
            summary { "With a payload of your own" }
            (form.lines("payload", "Payload", "JSON. Left empty, it is the catalog's example."))
        }
        (form.rest())
    };
    let body = html! {
        (visit.post(&address(visit, endpoint.id, "/test"), fields))
        @if let Some(result) = result {
            div role="status" {
                (notice(if result.success { Tone::Good } else { Tone::Bad }, html! { p {
                    strong { @if result.success { "The test succeeded. " } @else { "The test failed. " } }
                    (sentence(&answer(Some(result.status_code), result.error.as_deref())))
                    " It took " (milliseconds(result.response_time_ms.into())) "."
                } }))
                @if let Some(body) = result.response_body.as_ref().filter(|body| !body.is_empty()) { (code(body)) }
            }
        }
    };
    Ok(card("Send a test", body))
}

fn secret_card(visit: &AppVisit, endpoint: &Endpoint) -> Markup {
    let rotation = endpoint.config.secrets.secrets.as_ref();
    let own = rotation.map(|own| own.newest().reveal());
    let body = html! {
        @if visit.may::<Manage>() {
            p.muted { @if own.is_some() { "This endpoint has a secret of its own." } @else { "This endpoint shares the app's secret. Rotating gives it one of its own." } }
        }
        (secret("Reveal the secret", own.as_deref().or(visit.app.signing_secret.as_deref())))
        (schedule("secret", rotation.map_or(visit.app.secret_schedule, |own| own.schedule(Utc::now()))))
        .actions {
            (rotation_button(visit, &address(visit, endpoint.id, "/rotate-secret"), "secret"))
            a href=(visit.to("/signing")) { "How to verify" }
        }
    };
    card("Signing secret", body)
}
