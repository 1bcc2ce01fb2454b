//! One endpoint: how it is doing, and what can be done to it.

use std::collections::HashSet;
use std::slice;

use axum::response::Response;
use axum::routing::{get, post};
use chrono::Utc;
use hookhaul_shared::advice::advice;
use hookhaul_shared::model::{Ending, Endpoint, EndpointId, EndpointType, EventDefinition, Status};
use maud::{Markup, html};

use super::consumer::{consumer_card, token_card};
use super::deliveries::delivery_table;
use super::endpoint_details::details;
use super::signing::{rotation_button, schedule, signs_with_secret, timing};
use super::status::answer;
use super::transformation;
use super::trouble::trouble;
use crate::fields::Fields;
use crate::routes::Routes;
use crate::view::form::Form;
use crate::view::parts::{Tone, card, code, heading, notice, secret};
use crate::view::words::{Done, milliseconds, sentence};
use crate::visit::AppVisit;
use hookhaul_api::extract::Id;
use hookhaul_control::access::{Manage, Resend};
use hookhaul_control::deliveries::{self, DeliveryFilter};
use hookhaul_control::endpoints;
use hookhaul_control::page::Paging;
use hookhaul_control::probes::{self, TestEvent, TestResult};
use hookhaul_control::{catalogs, reveals, rotation};
use hookhaul_shared::error::Result;

pub fn routes() -> Routes {
    Routes::new()
        .route("/endpoints/{id}", get(show))
        .route("/endpoints/{id}/test", post(send_test))
        .route("/endpoints/{id}/enable", post(enable))
        .route("/endpoints/{id}/disable", post(disable))
        .route("/endpoints/{id}/rotate-secret", post(rotate_secret))
        .route("/endpoints/{id}/delete", post(delete))
}

pub fn address(visit: &AppVisit, id: EndpointId, rest: &str) -> String {
    visit.to(format!("/endpoints/{id}{rest}"))
}

async fn show(visit: AppVisit, Id(id): Id<EndpointId>) -> Result<Response> {
    let tested = visit.shown::<(String, TestResult)>().await?;
    let test = tested.map(|(typed, result)| (Form::of(Fields::read(typed.as_bytes())), Some(result)));
    page(&visit, id, test.as_ref()).await
}

async fn send_test(visit: AppVisit, Id(id): Id<EndpointId>) -> Result<Response> {
    let (app, fields) = (visit.access()?, &visit.fields);
    let tested = async {
        let event = TestEvent { event_name: fields.required("event_name")?, payload: fields.json("payload")? };
        probes::test_endpoint(&app, id, event).await
    };
    match tested.await {
        Ok(result) => visit.done_showing(&(fields.query(), result), &address(&visit, id, "")).await,
        Err(error) => page(&visit, id, Some(&(Form::refused(fields, error), None))).await,
    }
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

async fn page(visit: &AppVisit, id: EndpointId, tested: Option<&(Form, Option<TestResult>)>) -> Result<Response> {
    let endpoint = endpoints::get(&visit.open, id).await?;
    reveals::of_endpoints(&visit.open, slice::from_ref(&endpoint)).await?;
    if endpoint.config.secrets.secrets.is_none() && endpoint.config.spec.destination.kind != EndpointType::Poll {
        reveals::of_app(&visit.open, &visit.app).await?;
    }
    let filter = DeliveryFilter { endpoint_id: Some(id), ..Default::default() };
    let recent = deliveries::list(&visit.open, &filter, &Paging { limit: Some(10), ..Paging::default() }).await?.data;
    let (here, known) = (&address(visit, id, ""), catalogs::offered_to(&visit.open).await?);
    let (is_polled, events) =
        (endpoint.config.spec.destination.kind == EndpointType::Poll, events_of(&endpoint, &known));
    let body = html! {
        (visit.live("state", here, true, html! {
            (heading(endpoint.config.url(), endpoint.config.spec.description.as_deref().unwrap_or_default(), actions(visit, &endpoint)))
            (trouble(visit, &endpoint, &recent).await?)
        }))
        @for name in endpoint.config.subscriptions.iter().map(|one| &one.event_name).filter(|name| is_unknown(name, &known)) {
            (notice(Tone::Warning, html! { p { "The catalog offers no event like " code { (name) } ", so it may never come." } }))
        }
        .columns {
            div {
                @if visit.may::<Resend>() && !is_polled { (test_card(visit, id, events.first().unwrap_or(&"ping"), tested)) }
                (card("Recent deliveries", html! {
                    (visit.live("recent", here, true, html! {
                        @if recent.is_empty() {
                            p.muted { "None yet. The next event that this endpoint subscribes to appears here." }
                        } @else {
                            (delivery_table(visit, None, &recent))
                            a href=(visit.to(format!("/deliveries?endpoint_id={id}"))) { "See all of its deliveries" }
                        }
                    }))
                }))
                (consumer_card(visit, &endpoint, &events, recent.iter().any(|it| it.status == Status::Delivered)))
            }
            div {
                (card("Details", visit.live("details", here, true, details(&endpoint, &visit.app))))
                @if is_polled { (token_card(visit, &endpoint)) } @else { (secret_card(visit, &endpoint)) }
            }
        }
    };
    let page = visit.page("Endpoint", body);
    Ok(match tested {
        Some((form, _)) => form.answer(page),
        None => page,
    })
}

fn actions(visit: &AppVisit, endpoint: &Endpoint) -> Markup {
    let to = |rest| address(visit, endpoint.id, rest);
    html! {
        @if visit.may::<Manage>() {
            a.button href=(to("/edit")) { "Edit" }
            @if transformation::is_offered(visit, endpoint) { a.button href=(to("/transformation")) { "Transformation" } }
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

fn covers(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
}

fn is_unknown(pattern: &str, known: &[EventDefinition]) -> bool {
    !known.is_empty() && !known.iter().any(|event| covers(pattern, &event.name))
}

/// The names that it subscribes to, and those of the catalog that its patterns cover.
fn events_of<'a>(endpoint: &'a Endpoint, known: &'a [EventDefinition]) -> Vec<&'a str> {
    let patterns = || endpoint.config.subscriptions.iter().map(|one| one.event_name.as_str());
    let covered = known.iter().map(|event| event.name.as_str()).filter(|name| patterns().any(|it| covers(it, name)));
    let mut seen = HashSet::new();
    patterns().filter(|name| !name.contains('*')).chain(covered).filter(|name| seen.insert(*name)).collect()
}

fn test_card(visit: &AppVisit, id: EndpointId, suggested: &str, posted: Option<&(Form, Option<TestResult>)>) -> Markup {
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
        (visit.post(&address(visit, id, "/test"), fields))
        @if result.as_ref().is_some_and(|it| it.error.as_deref() == Some(Ending::CANCELLED)) {
            div role="status" { (notice(Tone::Quiet, html! { "Nothing was sent, because the transformation cancels this event." })) }
        } @else if let Some(result) = result {
            div role="status" {
                (notice(if result.success { Tone::Good } else { Tone::Bad }, html! { p {
                    strong { @if result.success { "The test succeeded. " } @else { "The test failed. " } }
                    (sentence(&answer(Some(result.status_code), result.error.as_deref())))
                    " It took " (milliseconds(result.response_time_ms.into())) ". "
                    @if !result.success { (advice(Some(result.status_code), result.error.as_deref()).unwrap_or_default()) }
                } }))
                @if let Some(body) = result.response_body.as_ref().filter(|body| !body.is_empty()) { (code(body)) }
            }
        }
    };
    card("Send a test", body)
}

fn secret_card(visit: &AppVisit, endpoint: &Endpoint) -> Markup {
    if !signs_with_secret(visit) {
        let body = html! { p.muted { "Its events are signed with the app's key." } a href=(visit.to("/signing")) { "How to verify" } };
        return card("Signing", body);
    }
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
