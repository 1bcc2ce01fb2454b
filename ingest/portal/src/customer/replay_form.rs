//! Starting a replay, which first shows how much it would send.

use axum::response::Response;
use axum::routing::get;
use chrono::{TimeDelta, Utc};
use hookhaul_control::access::Resend;
use hookhaul_control::endpoints;
use hookhaul_control::replays::{self, NewReplay};
use hookhaul_shared::error::{Error, Result};
use maud::html;

use super::status::endpoint_options;
use crate::fields::Fields;
use crate::routes::Routes;
use crate::submit::submit;
use crate::view::form::Form;
use crate::view::parts::{Tone, heading, notice};
use crate::view::words::{Done, counted, for_input, sentence};
use crate::visit::AppVisit;

pub fn routes() -> Routes {
    Routes::new().route("/replays/new", get(blank).post(start))
}

/// The query may fill in some fields, or all of them.
async fn blank(visit: AppVisit) -> Result<Response> {
    visit.access::<Resend>()?;
    let mut values = visit.fields.clone();
    if values.all("status").next().is_none() && !values.has("only_count") {
        values = values.with("status", Some("permanently_failed")).with("include_missed", Some("yes"));
        if !values.has("start_date") {
            values = values.with("start_date", Some(for_input(Utc::now() - TimeDelta::days(1))));
        }
    }
    page(&visit, Form::of(values)).await
}

fn read(fields: &Fields) -> Result<NewReplay> {
    Ok(NewReplay {
        start_date: Some(fields.required("start_date")?),
        end_date: fields.period_end("end_date")?,
        status: fields.optional("status")?,
        event_name: fields.optional("event_name")?,
        endpoint_id: fields.optional("endpoint_id")?,
        include_missed: Some(fields.has("include_missed")),
        rate_per_second: fields.number("rate_per_second")?,
        ..NewReplay::default()
    })
}

async fn start(visit: AppVisit) -> Result<Response> {
    visit.access::<Resend>()?;
    if visit.fields.has("only_count") {
        return match read(&visit.fields) {
            Ok(_) => Ok(visit.frame.redirect(&format!("{}?{}", visit.frame.path, visit.fields.query()))),
            Err(_) => page(&visit, Form::of(visit.fields.clone())).await,
        };
    }
    let started = submit(&visit, |visit| async move {
        if replays::count(&visit.open, read(&visit.fields)?).await? == 0 {
            return Err(Error::conflict("no replay was started, because nothing matches"));
        }
        replays::create(&visit.access()?, read(&visit.fields)?).await
    });
    match started.await {
        Ok(started) => {
            let page = started.task_id.map(|id| format!("/{id}")).unwrap_or_default();
            Ok(visit.done(Done::Replaying, &visit.to(format!("/replays{page}"))))
        }
        Err(form) => page(&visit, *form).await,
    }
}

async fn page(visit: &AppVisit, form: Form) -> Result<Response> {
    let names = endpoints::names(&visit.open).await?;
    let count = async { replays::count(&visit.open, read(&form.values)?).await }.await;
    let statuses = [("permanently_failed", "Those that failed or expired"), ("", "All, the delivered ones too")];
    let fields = html! {
        .card {
            .pairs {
                (form.time("start_date", "From", ""))
                (form.time("end_date", "To", "Left empty, up to now."))
                (form.choice("status", "Which deliveries", "", statuses))
                (form.choice("endpoint_id", "Endpoint", "", endpoint_options(&names)))
                (form.text_like("event_name", "Event", "", "Any"))
                (form.text_like("rate_per_second", "Deliveries a second", "", "100"))
            }
            (form.tick("include_missed", "Include missed events", "Those that came while an endpoint was disabled."))
        }
        div id="count" role="status" data-preview {
            @match count {
                _ if form.is_refused() => (form.rest()),
                Ok(0) => (notice(Tone::Warning, html! { "Nothing matches. Try an earlier start." })),
                Ok(count) => (notice(Tone::Busy, html! { "This would send " (counted(count, "delivery")) "." })),
                Err(error) => (notice(Tone::Warning, html! { "It cannot be counted yet. " (sentence(&error.to_string())) })),
            }
        }
        .actions {
            button.primary { "Start replay" }
            button name="only_count" value="yes" data-without-script { "Count again" }
            a.button href=(visit.to("/replays")) { "Cancel" }
        }
    };
    let about = "Each event keeps its id, so a receiver that remembers ids handles none twice.";
    let body = html! { .narrow { (heading("New replay", about, html! {})) (visit.post(&visit.frame.path, fields)) } };
    Ok(form.answer(visit.page("New replay", body)))
}
