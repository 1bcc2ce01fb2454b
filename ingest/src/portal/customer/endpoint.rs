//! One endpoint: how it is doing, and what can be done to it.

use axum::response::Response;
use axum::routing::{get, post};
use hookhaul_shared::model::{BodyFormat, EndpointId, RetryOn};
use maud::{Markup, html};

use super::deliveries::delivery_table;
use super::signing::{rotation_button, timing};
use super::standing::{answer, endpoint_badges};
use crate::access::Manage;
use crate::api::extract::Id;
use crate::error::Result;
use crate::ops::deliveries::{self, Delivery, DeliveryFilter};
use crate::ops::endpoints::{self, Endpoint, EndpointInput};
use crate::ops::page::Paging;
use crate::ops::probes::{self, TestEvent, TestResult};
use crate::ops::replays::{self, Recovery};
use crate::ops::{catalogs, health, rotation};
use crate::portal::Routes;
use crate::portal::fields::Fields;
use crate::portal::view::form::Form;
use crate::portal::view::parts::{Tone, card, code, facts, from_now, heading, notice, secret};
use crate::portal::view::words::{Done, counted, counted_up_to_limit, for_input, milliseconds, sentence};
use crate::portal::visit::AppVisit;

pub fn routes() -> Routes {
    Routes::new()
        .route("/endpoints/{id}", get(show))
        .route("/endpoints/{id}/test", post(send_test))
        .route("/endpoints/{id}/recover", post(recover))
        .route("/endpoints/{id}/enable", post(enable))
        .route("/endpoints/{id}/disable", post(disable))
        .route("/endpoints/{id}/rotate-secret", post(rotate_secret))
        .route("/endpoints/{id}/delete", post(delete))
}

pub fn address(visit: &AppVisit, id: EndpointId, rest: &str) -> String {
    visit.to(format!("/endpoints/{id}{rest}"))
}

/// What was just posted from the page.
#[derive(Default)]
struct Posted {
    test: Option<(Form, Option<TestResult>)>,
    recovery: Option<Form>,
}

async fn show(visit: AppVisit, Id(id): Id<EndpointId>) -> Result<Response> {
    page(&visit, id, &Posted::default()).await
}

async fn send_test(visit: AppVisit, Id(id): Id<EndpointId>) -> Result<Response> {
    let (app, fields) = (visit.access()?, &visit.fields);
    let tested = async {
        let event = TestEvent { event_name: fields.required("event_name")?, payload: fields.json("payload")? };
        probes::test_endpoint(&app, id, event).await
    };
    let test = Some(Form::with_result(fields, tested.await));
    page(&visit, id, &Posted { test, recovery: None }).await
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

async fn enable(visit: AppVisit, Id(id): Id<EndpointId>) -> Result<Response> {
    endpoints::reactivate(&visit.access()?, id).await?;
    Ok(visit.done(Done::Enabled, &address(&visit, id, "")))
}

async fn disable(visit: AppVisit, Id(id): Id<EndpointId>) -> Result<Response> {
    endpoints::update(&visit.access()?, id, EndpointInput { is_active: Some(Some(false)), ..Default::default() })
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
        (heading(&endpoint.url, endpoint.description.as_deref().unwrap_or_default(), actions(visit, &endpoint)))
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
            @if endpoint.is_active {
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
    let backlog = health::backlog(&visit.open, endpoint).await?;
    let is_recovering = visit.fields.text("done") == Done::Recovering.as_str();
    let failures = counted(endpoint.failure_count, "failed attempt");
    let (tone, what) = match (endpoint.auto_disabled_at, endpoint.is_active) {
        (Some(at), _) => (Tone::Bad, html! { "This endpoint was disabled " (from_now(at)) ", after " (failures) "." }),
        (_, false) => (Tone::Quiet, html! { "This endpoint was disabled by hand." }),
        _ if endpoint.failure_count > 0 => {
            (Tone::Warning, html! { "This endpoint is failing: " (failures) " in a row." })
        }
        _ if refused.is_some() || backlog.recoverable > 0 && !is_recovering => {
            (Tone::Quiet, html! { "Some events never reached this endpoint." })
        }
        _ => return Ok(html! {}),
    };
    let attempted = recent.iter().filter(|delivery| delivery.last_attempt_at.is_some() && endpoint.failure_count > 0);
    let last = attempted.max_by_key(|delivery| delivery.last_attempt_at);
    let fresh = Form::of(Fields::default().with("since", Some(for_input(backlog.since))));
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
        @if visit.may::<Manage>() && (backlog.recoverable > 0 || !endpoint.is_active || refused.is_some()) {
            (visit.post(&address(visit, endpoint.id, "/recover"), html! {
                .inline { (form.time("since", "Resend those since (UTC)", "")) button.primary { "Recover" } }
                (form.rest())
            }))
        }
    };
    Ok(notice(tone, body))
}

async fn test_card(
    visit: &AppVisit,
    endpoint: &Endpoint,
    posted: Option<&(Form, Option<TestResult>)>,
) -> Result<Markup> {
    let known = catalogs::events_of_app(&visit.open).await?.events;
    let names = endpoint.subscriptions.iter().map(|one| &one.event_name).chain(known.iter().map(|one| &one.event_name));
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

fn details(endpoint: &Endpoint) -> Markup {
    let subscriptions = html! {
        @for subscription in &endpoint.subscriptions {
            p {
                @if subscription.event_name == "*" { "All events" } @else { code { (subscription.event_name) } }
                @if let Some(rules) = subscription.filter_rules.as_ref().filter(|rules| rules.get() != "{}") {
                    span.muted { " if " } code { (rules.get()) }
                }
            }
        }
    };
    let attempts = html! {
        "Up to " (endpoint.max_retries) ", of " (endpoint.timeout_seconds) " s each"
        @if endpoint.retry_on == RetryOn::AnyFailure { ", whatever the failure" }
    };
    let limits = [
        endpoint.rate_limit_config.map(|rate| {
            format!("{} in {}", counted(rate.max_requests, "request"), milliseconds(rate.duration_ms as f64))
        }),
        endpoint.max_concurrency.map(|most| format!("{most} at once")),
        endpoint.ordered.then(|| "One at a time, in order".to_owned()),
    ];
    let optional = [
        limits
            .iter()
            .any(Option::is_some)
            .then(|| ("Limits", html! { @for limit in limits.iter().flatten() { p { (limit) } } })),
        (!endpoint.headers.is_empty())
            .then(|| ("Headers", html! { @for name in endpoint.headers.keys() { p { code { (name) } } } })),
        (endpoint.body_format == BodyFormat::Raw).then(|| ("Body", html! { "The payload alone" })),
    ];
    let first = [("Status", endpoint_badges(endpoint)), ("Listens to", subscriptions), ("Attempts", attempts)];
    facts(first.into_iter().chain(optional.into_iter().flatten()).chain([("Id", html! { code { (endpoint.id) } })]))
}

fn secret_card(visit: &AppVisit, endpoint: &Endpoint) -> Markup {
    let own = endpoint.signing_secret.as_deref();
    let body = html! {
        @if visit.may::<Manage>() {
            p.muted { @if own.is_some() { "This endpoint has a secret of its own." } @else { "This endpoint shares the app's secret. Rotating gives it one of its own." } }
        }
        (secret("Reveal the secret", own.or(visit.app.signing_secret.as_deref())))
        .actions {
            (rotation_button(visit, &address(visit, endpoint.id, "/rotate-secret"), "secret"))
            a href=(visit.to("/signing")) { "How to verify" }
        }
    };
    card("Signing secret", body)
}
