//! Adding and editing an endpoint. Each group of options is a file that fills its fields, reads them back and draws them.

mod batch;
mod destination;
mod events;
pub mod naming;
mod oauth2;
pub mod pairs;
mod reading;
pub mod schedule;
mod sending;
pub mod signature;
mod tls;

use axum::response::Response;
use axum::routing::get;
use hookhaul_shared::model::EndpointType::{Amqp, Http, Poll, Sqs};
use hookhaul_shared::model::{Endpoint, EndpointConfig, EndpointId, EventDefinition};
use maud::html;

use self::destination::only_for;
use super::endpoint::address;
use crate::fields::Fields;
use crate::routes::Routes;
use crate::submit::submit;
use crate::view::form::Form;
use crate::view::parts::{Tone, card, heading};
use crate::view::words::Done;
use crate::visit::AppVisit;
use hookhaul_api::extract::Id;
use hookhaul_control::access::Manage;
use hookhaul_control::{catalogs, endpoints};
use hookhaul_shared::error::Result;

/// Fields that are saved as one.
pub const TOGETHER: &[&[&str]] = &[
    events::FIELDS,
    batch::FIELDS,
    &["headers", "header_name", "header_value"],
    &["metadata", "metadata_name", "metadata_value"],
    &["custom_signature.headers", "signature_name", "signature_value"],
    &["rate_limit_config.max_requests", "rate_limit_config.duration_ms"],
];

pub fn routes() -> Routes {
    Routes::new().route("/endpoints/new", get(blank).post(create)).route("/endpoints/{id}/edit", get(edit).post(update))
}

async fn blank(visit: AppVisit) -> Result<Response> {
    visit.access::<Manage>()?;
    let known = catalogs::offered_to(&visit.open).await?;
    let values = filled_in(&visit.app.blank_endpoint(), &known);
    Ok(page(&visit, None, &known, &Form::of(values.with("event", known.is_empty().then_some("*")))))
}

async fn create(visit: AppVisit) -> Result<Response> {
    visit.access::<Manage>()?;
    let created = submit(&visit, |visit| async move {
        endpoints::create(&visit.access()?, |endpoint, defaults| apply(&visit.fields, endpoint, defaults)).await
    });
    match created.await {
        Ok(endpoint) if endpoint.config.spec.destination.kind == Poll => {
            saved(&visit, Done::PollerAdded, &endpoint).await
        }
        Ok(endpoint) => saved(&visit, Done::EndpointAdded, &endpoint).await,
        Err(form) => Ok(page(&visit, None, &catalogs::offered_to(&visit.open).await?, &form)),
    }
}

async fn edit(visit: AppVisit, Id(id): Id<EndpointId>) -> Result<Response> {
    let (endpoint, known) =
        (endpoints::get(&*visit.access::<Manage>()?, id).await?, catalogs::offered_to(&visit.open).await?);
    Ok(page(&visit, Some(id), &known, &Form::of(filled_in(&endpoint.config, &known))))
}

async fn update(visit: AppVisit, Id(id): Id<EndpointId>) -> Result<Response> {
    endpoints::get(&*visit.access::<Manage>()?, id).await?;
    let known = &catalogs::offered_to(&visit.open).await?;
    let updated = submit(&visit, |visit| async move {
        endpoints::update(&visit.access()?, id, |endpoint, defaults| {
            visit.fields.check_no_conflict(&filled_in(endpoint, known), TOGETHER)?;
            apply(&visit.fields, endpoint, defaults)
        })
        .await
    });
    match updated.await {
        Ok(endpoint) => saved(&visit, Done::Saved, &endpoint).await,
        Err(form) => Ok(page(&visit, Some(id), known, &form)),
    }
}

async fn saved(visit: &AppVisit, done: Done, endpoint: &Endpoint) -> Result<Response> {
    let (page, url) = (address(visit, endpoint.id, ""), visit.fields.text("url").parse::<url::Url>());
    let has_login = url.is_ok_and(|url| !url.username().is_empty() || url.password().is_some());
    if has_login && endpoint.config.spec.destination.kind == Http {
        let moved = "The login in the URL is now its Authorization header, in place of any that it had.";
        return visit.done_saying(Tone::Warning, format!("{} {moved}", done.words()), &page).await;
    }
    Ok(visit.done(done, &page))
}

fn filled_in(endpoint: &EndpointConfig, known: &[EventDefinition]) -> Fields {
    let values = Fields::default().with("description", endpoint.spec.description.as_ref());
    let values = destination::fill(values, endpoint);
    let values = batch::fill(values, endpoint.spec.limits.batch);
    let values = events::fill(values, endpoint, known);
    let values = sending::fill(values, endpoint);
    let values = schedule::fill(values, &endpoint.spec.policy);
    let values = naming::fill(values, &endpoint.spec);
    let values = signature::fill(values, endpoint.secrets.custom_signature.as_ref());
    let values = oauth2::fill(values, endpoint.secrets.oauth2.as_ref());
    tls::fill(values, endpoint)
}

fn apply(fields: &Fields, endpoint: &mut EndpointConfig, defaults: &EndpointConfig) -> Result<()> {
    destination::apply(fields, endpoint)?;
    fields.set("description", &mut endpoint.spec.description, Fields::optional)?;
    sending::apply(fields, endpoint, defaults)?;
    batch::apply(fields, &mut endpoint.spec.limits.batch)?;
    events::apply(fields, endpoint)?;
    schedule::apply(fields, &mut endpoint.spec.policy)?;
    naming::apply(fields, &mut endpoint.spec)?;
    signature::apply(fields, &mut endpoint.secrets.custom_signature)?;
    oauth2::apply(fields, &mut endpoint.secrets.oauth2)?;
    tls::apply(fields, endpoint)
}

fn page(visit: &AppVisit, id: Option<EndpointId>, known: &[EventDefinition], form: &Form) -> Response {
    let (title, button, back) = match id {
        Some(id) => ("Edit endpoint", "Save", address(visit, id, "")),
        None => ("Add endpoint", "Add endpoint", visit.to("/endpoints")),
    };
    let fields = html! {
        @if id.is_some() { (form.original()) }
        (form.summary())
        section.card {
            (destination::controls(form))
            (form.text("description", "Description", "Optional, and only for you."))
        }
        (card("Events", events::controls(known, form)))
        details.card open[id.is_some() || form.is_refused()] {
            summary { "Headers, retries and limits, security and more" }
            (sending::controls(form))
            (schedule::controls(form))
            (only_for(&[Http], batch::controls(form)))
            (only_for(&[Http, Amqp, Sqs], signature::controls(form)))
            (only_for(&[Http], oauth2::controls(form)))
            (only_for(&[Http, Amqp, Sqs], tls::controls(form)))
            (naming::controls(form))
        }
        (form.rest())
        .actions { button.primary { (button) } a.button href=(back) { "Cancel" } }
    };
    form.answer(
        visit.page(title, html! { .narrow { (heading(title, "", html! {})) (visit.post(&visit.frame.path, fields)) } }),
    )
}
