//! Starting replays, and watching them.

use axum::response::Response;
use axum::routing::{get, post};
use chrono::{TimeDelta, Utc};
use hookhaul_shared::model::{ReplayId, ReplayStatus};
use maud::{Markup, html};

use super::status::endpoint_options;
use crate::fields::Fields;
use crate::routes::Routes;
use crate::view::form::Form;
use crate::view::parts::{Tone, badge, empty, heading, table, time};
use crate::view::words::{Done, for_input, number};
use crate::visit::AppVisit;
use hookhaul_api::extract::Id;
use hookhaul_control::access::Manage;
use hookhaul_control::endpoints;
use hookhaul_control::replays::{self, NewReplay, ReplayTask};
use hookhaul_shared::error::Result;

pub fn routes() -> Routes {
    Routes::new()
        .route("/replays", get(list))
        .route("/replays/new", get(blank).post(start))
        .route("/replays/{id}/cancel", post(cancel))
}

async fn list(visit: AppVisit) -> Result<Response> {
    let page = replays::list(&visit.open, &visit.paging()?).await?;
    let is_moving = page.data.iter().any(|task| task.completed_at.is_none());
    let new = html! { @if visit.may::<Manage>() { a.button.primary href=(visit.to("/replays/new")) { "New replay" } } };
    let body = html! {
        (heading("Replays", "A replay sends past events again, oldest first and at a steady pace.", new))
        @if page.total == 0 {
            (empty("No replays yet", html! { p { "After an outage or a bug on your side, start one to get those events again." } }))
        } @else {
            (visit.live("replays", &visit.here_with("done", None::<&str>), is_moving,
                table(&["Status", "Progress", "~Pace", "~Started", "Action"], page.data.iter().map(|task| row(&visit, task)))))
            (visit.pager(&page, "replay"))
        }
    };
    Ok(visit.page("Replays", body))
}

fn row(visit: &AppVisit, task: &ReplayTask) -> Vec<Markup> {
    let status = match task.status {
        ReplayStatus::Queued => badge(Tone::Busy, "Queued"),
        ReplayStatus::Running => badge(Tone::Busy, "Running"),
        ReplayStatus::Completed => badge(Tone::Good, "Completed"),
        ReplayStatus::Cancelled => badge(Tone::Quiet, "Cancelled"),
    };
    let progress = html! {
        progress value=(task.processed) max=(task.total_count.max(1)) aria-label="Progress" {}
        p.hint {
            (number(task.processed)) " of " (number(task.total_count))
            @if task.failed_count > 0 { ", of which " (number(task.failed_count)) " could not be replayed" }
        }
    };
    let cancel = html! {
        @if task.completed_at.is_none() && visit.may::<Manage>() {
            (visit.confirm(&visit.to(format!("/replays/{}/cancel", task.task_id)), "Cancel", "Cancel this replay?", html! {
                p { "What it has queued is still sent, and the rest is not." }
            }))
        }
    };
    vec![status, progress, html! { (number(task.rate_per_second.into())) " a second" }, time(task.created_at), cancel]
}

async fn blank(visit: AppVisit) -> Result<Response> {
    visit.access::<Manage>()?;
    let values = Fields::default()
        .with("start_date", Some(for_input(Utc::now() - TimeDelta::days(1))))
        .with("status", Some("permanently_failed"))
        .with("include_missed", Some("yes"));
    form_page(&visit, Form::of(values)).await
}

async fn start(visit: AppVisit) -> Result<Response> {
    let (app, fields) = (visit.access()?, &visit.fields);
    let started = async {
        let new = NewReplay {
            start_date: Some(fields.required("start_date")?),
            end_date: fields.optional("end_date")?,
            status: fields.optional("status")?,
            event_name: fields.optional("event_name")?,
            endpoint_id: fields.optional("endpoint_id")?,
            include_missed: Some(fields.has("include_missed")),
            rate_per_second: fields.number("rate_per_second")?,
            ..NewReplay::default()
        };
        replays::create(&app, new).await
    };
    match started.await {
        Ok(_) => Ok(visit.done(Done::Replaying, &visit.to("/replays"))),
        Err(error) => form_page(&visit, Form::refused(fields, error)).await,
    }
}

async fn cancel(visit: AppVisit, Id(id): Id<ReplayId>) -> Result<Response> {
    replays::cancel(&visit.access()?, id).await?;
    Ok(visit.done(Done::Cancelled, &visit.to("/replays")))
}

async fn form_page(visit: &AppVisit, form: Form) -> Result<Response> {
    let urls = endpoints::urls(&visit.open).await?;
    let statuses = [("permanently_failed", "Those that failed or expired"), ("", "All, the delivered ones too")];
    let fields = html! {
        .card {
            .pairs {
                (form.time("start_date", "From (UTC)", ""))
                (form.time("end_date", "To (UTC)", "Left empty, up to now."))
                (form.choice("status", "Which deliveries", "", statuses))
                (form.choice("endpoint_id", "Endpoint", "", endpoint_options(&urls)))
                (form.text_like("event_name", "Event", "", "Any"))
                (form.text_like("rate_per_second", "Deliveries a second", "", "100"))
            }
            (form.tick("include_missed", "Include missed events", "Those that came while an endpoint was disabled."))
        }
        (form.rest())
        .actions { button.primary { "Start replay" } a.button href=(visit.to("/replays")) { "Cancel" } }
    };
    let about = "Each event keeps its id, so a receiver that remembers ids handles none twice.";
    let body = html! { .narrow { (heading("New replay", about, html! {})) (visit.post(&visit.frame.path, fields)) } };
    Ok(form.answer(visit.page("New replay", body)))
}
