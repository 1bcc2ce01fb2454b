//! What the script in the editor makes of an event, or the line at which it fails.

use hookhaul_control::transformations::{self, Preview, Trial};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::{Endpoint, EndpointType};
use maud::{Markup, html};

use super::{sample, typed};
use crate::customer::request::{body, request};
use crate::fields::{Fields, SCRIPT};
use crate::view::parts::{Tone, notice};
use crate::view::words::sentence;
use crate::visit::AppVisit;

/// The verdict is apart from the rest, so that a screen reader says only that.
pub async fn preview(visit: &AppVisit, endpoint: &Endpoint, fields: &Fields) -> Markup {
    let (input, tried) = match sample::chosen(visit, fields).await {
        Ok(trial) => (input(&trial), run(visit, endpoint, fields, trial).await),
        Err(error) => (html! {}, Err(error)),
    };
    let is_http = endpoint.config.spec.destination.kind == EndpointType::Http;
    html! {
        div id="verdict" role="status" data-preview="typing" {
            @match &tried {
                Ok(Preview::Request { .. }) if endpoint.config.spec.limits.batch.is_some() => (notice(Tone::Good, html! { "This would be one item of a batch." })),
                Ok(Preview::Request { .. }) => (notice(Tone::Good, html! { "This would be sent, with the endpoint's headers and the signatures." })),
                Ok(Preview::Cancelled { .. }) => (notice(Tone::Quiet, html! { "The script cancels this event, so nothing would be sent." })),
                Err(error) => (failure(error, fields.text(SCRIPT))),
            }
        }
        div id="outcome" data-preview="typing" {
            @if let Ok(Preview::Request { method, url, headers, body }) = &tried {
                (request(is_http.then(|| format!("{method} {url}")), headers, body))
            }
            (input)
        }
    }
}

async fn run(visit: &AppVisit, endpoint: &Endpoint, fields: &Fields, trial: Trial) -> Result<Preview> {
    let script = typed(fields)?;
    let trial = Trial { code: Some(script.code), variables: Some(script.variables), ..trial };
    transformations::preview(&visit.access()?, endpoint.id, trial).await
}

fn input(trial: &Trial) -> Markup {
    let text = trial.body.as_deref().or(trial.payload.as_ref().map(|json| json.get()));
    html! { details open { summary { "The event, as the script gets it" } (body(text.unwrap_or("{}"), trial.content_type.as_deref())) } }
}

fn failure(error: &Error, script: &str) -> Markup {
    if error.field.as_deref() != Some("code") {
        return notice(Tone::Warning, html! { "It cannot be tried yet. " (sentence(&error.to_string())) });
    }
    let line = error.problem.strip_prefix("line ").and_then(|rest| rest.split(':').next()?.parse::<usize>().ok());
    let source = line.and_then(|line| script.lines().nth(line.checked_sub(1)?));
    notice(
        Tone::Bad,
        html! {
            div {
                p { strong { "The script fails. " } (sentence(&error.problem)) }
                @if let Some(source) = source { p { code { (source.trim().chars().take(200).collect::<String>()) } } }
            }
            @if let Some(line) = line { button type="button" data-line=(line) { "Go to line " (line) } }
        },
    )
}
