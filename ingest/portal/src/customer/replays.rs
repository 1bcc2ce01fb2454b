//! Watching replays: what each chose, how much of it is queued, and how much arrived.

use axum::response::Response;
use axum::routing::{get, post};
use hookhaul_api::extract::Id;
use hookhaul_control::access::Resend;
use hookhaul_control::deliveries::replayed::{self, Outcome};
use hookhaul_control::endpoints;
use hookhaul_control::replays::{self, ReplayTask};
use hookhaul_shared::error::Result;
use hookhaul_shared::model::{ReplayId, ReplayStatus, Status};
use hookhaul_shared::store::selection::FOLLOWED;
use maud::{Markup, html};

use super::deliveries::delivery_table;
use super::status::{Names, endpoint_link};
use crate::routes::Routes;
use crate::view::parts::{Tone, badge, card, empty, facts, heading, table, time};
use crate::view::words::{Done, counted, number};
use crate::visit::AppVisit;

pub fn routes() -> Routes {
    Routes::new()
        .route("/replays", get(list))
        .route("/replays/{id}", get(show))
        .route("/replays/{id}/cancel", post(cancel))
}

fn address(visit: &AppVisit, task: &ReplayTask, rest: &str) -> String {
    visit.to(format!("/replays/{}{rest}", task.task_id))
}

fn is_moving(task: &ReplayTask, outcome: Option<&Outcome>) -> bool {
    task.completed_at.is_none() || outcome.is_some_and(|outcome| outcome.waiting > 0)
}

async fn list(visit: AppVisit) -> Result<Response> {
    let (page, names) = (replays::list(&visit.open, &visit.paging()?).await?, endpoints::names(&visit.open).await?);
    let (mut rows, mut any_is_moving, mut looked_up) = (Vec::new(), false, 0);
    for task in &page.data {
        // An outcome costs a lookup for each delivery, so the older of many large replays show theirs on their own page.
        let outcome =
            if looked_up < FOLLOWED { Some(replayed::outcome(&visit.open, task.task_id).await?) } else { None };
        looked_up += task.processed;
        any_is_moving |= is_moving(task, outcome.as_ref());
        rows.push(vec![
            state(task, outcome.as_ref()),
            html! { a href=(address(&visit, task, "")) { (time(task.created_at)) } },
            choice(&visit, &names, task),
            progress(task),
            outcome.map_or_else(
                || html! { a href=(address(&visit, task, "")) { "See what arrived" } },
                |it| result(&visit, task, &it),
            ),
        ]);
    }
    let new = html! { @if visit.may::<Resend>() { a.button.primary href=(visit.to("/replays/new")) { "New replay" } } };
    let body = html! {
        (heading("Replays", "A replay sends past events again, oldest first and at a steady pace.", new))
        @if page.total == 0 {
            (empty("No replays yet", html! { p { "After an outage or a bug on your side, start one to get those events again." } }))
        } @else {
            (visit.live("replays", &visit.here_with("done", None::<&str>), any_is_moving,
                table(&["Status", "Started", "~Chose", "~Queued", "~Outcome"], rows)))
            (visit.pager(&page, "replay"))
        }
    };
    Ok(visit.page("Replays", body))
}

async fn show(visit: AppVisit, Id(id): Id<ReplayId>) -> Result<Response> {
    let (task, names) = (&replays::get(&visit.open, id).await?, endpoints::names(&visit.open).await?);
    let outcome = replayed::outcome(&visit.open, id).await?;
    let page = replayed::list(&visit.open, id, visit.fields.optional("status")?, &visit.paging()?).await?;
    let stop = html! {
        @if task.completed_at.is_none() && visit.may::<Resend>() {
            (visit.confirm(&address(&visit, task, "/cancel"), "Stop replay", "Stop this replay?", html! {
                p { "What it has queued is still sent, and the rest is not." }
            }))
        }
    };
    let how_far = [
        ("Status", state(task, Some(&outcome))),
        ("Queued", progress(task)),
        ("Outcome", result(&visit, task, &outcome)),
    ];
    let what = [
        ("Chose", choice(&visit, &names, task)),
        ("Started", time(task.created_at)),
        ("Pace", html! { "Up to " (number(task.rate_per_second.into())) " a second" }),
    ];
    let body = html! {
        (heading("Replay", "Its deliveries are shown as they stand now.", stop))
        .halves { (card("Progress", facts(how_far))) (card("Details", facts(what))) }
        @if visit.fields.has("status") { p { "Some are left out. " a href=(visit.frame.path) { "Show them all" } } }
        @if page.total > 0 { (delivery_table(&visit, Some(&names), &page.data)) (visit.pager(&page, "delivery")) }
    };
    let here = visit.here_with("done", None::<&str>);
    Ok(visit.page("Replay", visit.live("replay", &here, is_moving(task, Some(&outcome)), body)))
}

async fn cancel(visit: AppVisit, Id(id): Id<ReplayId>) -> Result<Response> {
    replays::cancel(&visit.access()?, id).await?;
    Ok(visit.done(Done::Cancelled, &visit.to(format!("/replays/{id}"))))
}

/// Green only for what is known to have arrived.
fn state(task: &ReplayTask, outcome: Option<&Outcome>) -> Markup {
    match (task.status, outcome) {
        (ReplayStatus::Queued | ReplayStatus::Running, _) => badge(Tone::Busy, "Running"),
        (ReplayStatus::Cancelled, _) => badge(Tone::Quiet, "Stopped"),
        _ if task.processed == 0 => badge(Tone::Quiet, "Nothing matched"),
        (_, Some(Outcome { failed: 1.., arrived: 0, waiting: 0 })) => badge(Tone::Bad, "None arrived"),
        (_, Some(Outcome { failed: 1.., .. })) => badge(Tone::Warning, "Some failed"),
        (_, Some(Outcome { waiting: 1.., .. })) => badge(Tone::Busy, "Still waiting"),
        (_, Some(outcome)) if outcome.arrived == task.processed => badge(Tone::Good, "All arrived"),
        _ => badge(Tone::Quiet, "All queued"),
    }
}

fn choice(visit: &AppVisit, names: &Names, task: &ReplayTask) -> Markup {
    let Some(criteria) = &task.criteria else { return html! { (counted(task.total_count, "delivery")) ", by id" } };
    let which = match &criteria.statuses[..] {
        [Status::Delivered] => "Delivered",
        all if all.contains(&Status::Delivered) => "Delivered or failed",
        _ => "Failed",
    };
    html! {
        (which) @if criteria.include_missed { " or missed" }
        @if let Some(name) = &criteria.event_name { " " code { (name) } }
        @if let Some(endpoint) = criteria.endpoint { ", for " (endpoint_link(visit, names, endpoint)) }
        p.hint { (time(criteria.since)) " to " (time(criteria.until)) }
    }
}

fn progress(task: &ReplayTask) -> Markup {
    html! {
        (number(task.replayed_count)) " of " (number(task.total_count))
        @if task.completed_at.is_none() { progress value=(task.processed) max=(task.total_count.max(1)) aria-label="Progress" {} }
        @if task.failed_count > 0 { p.hint { (number(task.failed_count)) " could not be: erased, under way, or of a deleted endpoint" } }
    }
}

fn result(visit: &AppVisit, task: &ReplayTask, outcome: &Outcome) -> Markup {
    let counts = [
        (outcome.arrived, "delivered", "arrived"),
        (outcome.failed, "permanently_failed", "failed"),
        (outcome.waiting, "pending", "waiting"),
    ];
    html! {
        @for (count, status, word) in counts.into_iter().filter(|(count, ..)| *count > 0) {
            p { a href=(address(visit, task, &format!("?status={status}"))) { (number(count)) " " (word) } }
        }
        @if counts.iter().all(|(count, ..)| *count == 0) { "–" }
        @if task.processed > FOLLOWED { p.hint { "Of the first " (number(FOLLOWED)) } }
    }
}
