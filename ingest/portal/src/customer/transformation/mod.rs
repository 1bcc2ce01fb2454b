//! The editor of an endpoint's transformation.

mod preview;
mod sample;

use std::slice;

use axum::response::Response;
use axum::routing::{get, post};
use hookhaul_api::extract::Id;
use hookhaul_control::access::Manage;
use hookhaul_control::{endpoints, reveals};
use hookhaul_shared::error::Result;
use hookhaul_shared::model::endpoint::Transformation;
use hookhaul_shared::model::{Endpoint, EndpointId, EndpointType};
use maud::{Markup, html};

use self::preview::preview;
use self::sample::Samples;
use super::endpoint::address;
use super::endpoint_form::pairs;
use crate::fields::{Fields, SCRIPT};
use crate::routes::Routes;
use crate::submit::submit;
use crate::view::form::Form;
use crate::view::parts::{Tone, card, heading, notice};
use crate::view::words::Done;
use crate::visit::AppVisit;

const ENABLED: &str = "transformation.enabled";
const VARIABLES: &str = "transformation.variables";
const STARTER: &str = "function handler(webhook) {
  webhook.payload = {
    type: webhook.eventType,
    data: webhook.payload,
  };
  return webhook;
}";

pub fn routes() -> Routes {
    Routes::new()
        .route("/endpoints/{id}/transformation", get(edit).post(save))
        .route("/endpoints/{id}/transformation/delete", post(delete))
}

/// Whether the endpoint has one, or could.
pub fn is_offered(visit: &AppVisit, endpoint: &Endpoint) -> bool {
    let is_possible =
        visit.app.spec.allow_transformations && endpoint.config.spec.destination.kind != EndpointType::Poll;
    visit.may::<Manage>() && (is_possible || endpoint.config.secrets.transformation.is_some())
}

fn filled_in(stored: Option<&Transformation>) -> Fields {
    let values = Fields::default()
        .with(SCRIPT, Some(stored.map_or(STARTER, |it| &it.code)))
        .with(ENABLED, stored.is_none_or(|it| it.enabled).then_some("yes"));
    stored.into_iter().fold(values, |values, it| pairs::fill(values, "variable", &it.variables))
}

fn typed(fields: &Fields) -> Result<Transformation> {
    let variables = pairs::read(fields, "variable", VARIABLES)?;
    Ok(Transformation { code: fields.text(SCRIPT).to_owned(), enabled: fields.has(ENABLED), variables })
}

fn apply(fields: &Fields, stored: &mut Option<Transformation>) -> Result<()> {
    let now = filled_in(stored.as_ref());
    fields.check_no_conflict(&now, &[&[VARIABLES, "variable_name", "variable_value"]])?;
    let Some(stored) = stored else { return typed(fields).map(|new| *stored = Some(new)) };
    fields.set(SCRIPT, &mut stored.code, Fields::required)?;
    fields.set(ENABLED, &mut stored.enabled, Fields::ticked)?;
    pairs::set(fields, "variable", VARIABLES, &mut stored.variables)
}

/// The query may name the event to try it on.
async fn edit(visit: AppVisit, Id(id): Id<EndpointId>) -> Result<Response> {
    let endpoint = endpoints::get(&*visit.access::<Manage>()?, id).await?;
    reveals::of_endpoints(&visit.open, slice::from_ref(&endpoint)).await?;
    let values = filled_in(endpoint.config.secrets.transformation.as_ref());
    let chosen = Some(visit.fields.text(sample::EVENT)).filter(|event| !event.is_empty());
    page(&visit, &endpoint, Form::of(values.with(sample::EVENT, chosen))).await
}

async fn save(visit: AppVisit, Id(id): Id<EndpointId>) -> Result<Response> {
    let endpoint = endpoints::get(&*visit.access::<Manage>()?, id).await?;
    if visit.fields.has("only_preview") {
        return page(&visit, &endpoint, Form::of(visit.fields.clone())).await;
    }
    let saved = submit(&visit, |visit| async move {
        // The sample is no part of what is saved, and so cannot conflict.
        let fields = sample::FIELDS.into_iter().fold(visit.fields.clone(), Fields::without);
        endpoints::update(&visit.access()?, id, |endpoint, _| apply(&fields, &mut endpoint.secrets.transformation))
            .await
    });
    match saved.await {
        Ok(_) => Ok(visit.done(Done::Saved, &address(&visit, id, ""))),
        Err(form) => page(&visit, &endpoint, *form).await,
    }
}

async fn delete(visit: AppVisit, Id(id): Id<EndpointId>) -> Result<Response> {
    endpoints::update(&visit.access()?, id, |endpoint, _| {
        endpoint.secrets.transformation = None;
        Ok(())
    })
    .await?;
    Ok(visit.done(Done::Deleted, &address(&visit, id, "")))
}

async fn page(visit: &AppVisit, endpoint: &Endpoint, mut form: Form) -> Result<Response> {
    let samples = Samples::of(visit, endpoint, &form.values).await?;
    form.values = samples.fill(form.values);
    let (form, tried) = (&form, preview(visit, endpoint, &form.values).await);
    let columns = [("variable_name", "Variable name", "TOKEN"), ("variable_value", "Variable value", "")];
    let fields = html! {
        (form.original())
        .halves {
            div {
                (card("Script", html! {
                    (form.script(SCRIPT, "JavaScript", "It gets 50 ms and 32 MiB for each event, and no network."))
                    (reference(endpoint))
                    (form.folded("Variables", &["variable_name", VARIABLES], html! {
                        p.hint { "The script reads them as webhook.env. Put tokens here: attempts show them masked." }
                        (form.rows(VARIABLES, columns, "Another variable"))
                        (form.group_problem(VARIABLES))
                    }))
                    (form.tick(ENABLED, "Use it for deliveries", "Retries of earlier events go through it too."))
                    (form.rest())
                    .actions {
                        button.primary { "Save" }
                        button name="only_preview" value="yes" data-without-script { "Preview" }
                        a.button href=(address(visit, endpoint.id, "")) { "Cancel" }
                    }
                }))
            }
            div { (card("Preview", html! { (samples.controls(form)) (tried) })) }
        }
    };
    let remove = html! {
        @if endpoint.config.secrets.transformation.is_some() {
            (visit.confirm(&address(visit, endpoint.id, "/transformation/delete"), "Delete", "Delete this transformation?", html! {
                p { "Its script and variables are removed, and events are sent as they are." }
            }))
        }
    };
    let body = html! {
        (heading("Transformation", &format!("Reshapes each event for {}, before it is signed.", endpoint.config.url()), remove))
        @if !visit.app.spec.allow_transformations {
            (notice(Tone::Warning, html! { "This app does not allow transformations, so none is run. The operator of this service can turn them on." }))
        }
        (visit.post(&visit.frame.path, fields))
    };
    Ok(form.answer(visit.page("Transformation", body)))
}

/// What the script may do at this endpoint.
fn reference(endpoint: &Endpoint) -> Markup {
    let spec = &endpoint.config.spec;
    let (is_alone, is_http) = (spec.limits.batch.is_none(), spec.destination.kind == EndpointType::Http);
    let members = [
        ("payload", "The event's JSON, or its text. What you leave here is the whole body.", true),
        ("eventType", "The event's name.", true),
        ("env", "Your variables.", true),
        ("cancel", "Set it to true, and nothing is sent.", true),
        ("headers", "Headers to add. With a Content-Type that is not JSON, a string is sent as it is.", is_alone),
        ("method", "POST, PUT or PATCH.", is_alone && is_http),
        ("url", "Where it goes. Another host gets none of the endpoint's credentials.", is_alone && is_http),
    ];
    html! {
        details {
            summary { "What the script can use" }
            @for (name, meaning, _) in members.into_iter().filter(|(.., applies)| *applies) {
                p { code { "webhook." (name) } span.hint { (meaning) } }
            }
        }
    }
}
