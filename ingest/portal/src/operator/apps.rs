//! All apps, those in trouble first, and making one.

use axum::response::Response;
use axum::routing::get;
use maud::{Markup, html};

use crate::catalog_parts::catalog_choice;
use crate::routes::Routes;
use crate::submit::submit;
use crate::view::form::Form;
use crate::view::parts::{PAGE_SIZE, Tone, badge, card, empty, from_now, heading, table};
use crate::view::words::{Done, number};
use crate::visit::Visit;
use hookhaul_control::access::{Own, Read};
use hookhaul_control::apps;
use hookhaul_control::health::{self, AppHealth, FailingEndpoint};
use hookhaul_shared::error::Result;

/// Few enough that the apps themselves are still on the first screen.
const WORST_SHOWN: usize = 5;

pub fn routes() -> Routes {
    Routes::new().route("/apps", get(list)).route("/new-app", get(blank).post(create))
}

async fn list(visit: Visit) -> Result<Response> {
    if let Some(slug) = visit.session.app_slug.as_ref().filter(|_| !visit.may::<Read>()) {
        return Ok(visit.frame.redirect(&format!("apps/{slug}")));
    }
    let (permit, search) = (visit.permit()?, visit.fields.optional::<String>("search")?);
    let offset = i64::from(visit.fields.number::<u32>("offset")?.unwrap_or(0));
    let mut apps = health::apps(&permit, search.as_deref(), offset, PAGE_SIZE + 1).await?;
    let has_more = apps.len() as i64 > PAGE_SIZE;
    apps.truncate(PAGE_SIZE as usize);
    let is_start = search.is_none() && offset == 0;
    let failing = if is_start { health::failing_anywhere(&permit).await? } else { Vec::new() };

    let new = html! { @if visit.may::<Own>() { a.button.primary href="new-app" { "Create app" } } };
    let body = html! {
        (heading("Apps", "An app is one customer's endpoints, keys and history.", new))
        @if !failing.is_empty() {
            (card("Failing endpoints", html! {
                (table(&["Endpoint", "~App", "Status", "~Failures in a row", "~Began"], failing.iter().take(WORST_SHOWN).map(failing_row)))
                p { "See " a href="health" { "all that are failing" } " or " a href="health?health=disabled" { "all that are disabled" } "." }
            }))
        }
        form.inline.search action="apps" role="search" {
            (Form::of(visit.fields.clone()).text_like("search", "Search", "", "Name or slug"))
            button { "Search" }
        }
        @if apps.is_empty() {
            (empty("No app matches", html! { a.button href="apps" { "Show them all" } }))
        } @else {
            (table(&["App", "~Slug", "Health", "~Endpoints"], apps.iter().map(app_row)))
        }
        .pager {
            @if offset > 0 { a.button href=(visit.here_with("offset", Some((offset - PAGE_SIZE).max(0)))) { "Previous" } }
            @if has_more { a.button href=(visit.here_with("offset", Some(offset + PAGE_SIZE))) { "Next" } }
        }
    };
    Ok(visit.page("Apps", body))
}

fn failing_row(endpoint: &FailingEndpoint) -> Vec<Markup> {
    vec![
        html! { a.url href={ "apps/" (endpoint.app_slug) "/endpoints/" (endpoint.id) } { (endpoint.url) } },
        html! { (endpoint.app_name) },
        if endpoint.is_active { badge(Tone::Warning, "Failing") } else { badge(Tone::Bad, "Disabled") },
        html! { (number(endpoint.failure_count.into())) },
        endpoint.failing_since.map(from_now).unwrap_or_default(),
    ]
}

fn app_row(app: &AppHealth) -> Vec<Markup> {
    let health = html! {
        @if app.auto_disabled > 0 { (badge(Tone::Bad, &format!("{} disabled", app.auto_disabled))) " " }
        @if app.failing > 0 { (badge(Tone::Warning, &format!("{} failing", app.failing))) " " }
        @if app.disabled_by_hand > 0 { (badge(Tone::Quiet, &format!("{} switched off", app.disabled_by_hand))) " " }
        @if !app.is_active {
            (badge(Tone::Quiet, "Inactive"))
        } @else if app.endpoints == 0 {
            (badge(Tone::Quiet, "No endpoints"))
        } @else if app.auto_disabled + app.failing + app.disabled_by_hand == 0 {
            (badge(Tone::Good, "Healthy"))
        }
    };
    vec![
        html! { a href={ "apps/" (app.slug) } { (app.name) } },
        html! { code { (app.slug) } },
        health,
        html! { (app.endpoints) },
    ]
}

async fn blank(visit: Visit) -> Result<Response> {
    visit.permit::<Own>()?;
    form_page(&visit, Form::default()).await
}

async fn create(visit: Visit) -> Result<Response> {
    visit.permit::<Own>()?;
    let created = submit(&visit, |visit| async move {
        let (permit, fields) = (visit.permit()?, &visit.fields);
        apps::create(&permit, fields.optional("app_slug")?, |app| {
            (app.spec.name, app.catalog_slug) = (fields.required("name")?, fields.optional("event_catalog_slug")?);
            Ok(())
        })
        .await
    });
    match created.await {
        Ok(app) => Ok(visit.done(Done::Created, &format!("apps/{}", app.slug))),
        Err(form) => form_page(&visit, *form).await,
    }
}

async fn form_page(visit: &Visit, form: Form) -> Result<Response> {
    let fields = html! {
        .card {
            (form.text("name", "Name", "The customer sees it."))
            (form.text("app_slug", "Slug", "How your services name the app. It cannot be changed, and is made up if you leave it empty."))
            (catalog_choice(visit, &form).await?)
        }
        (form.rest())
        .actions { button.primary { "Create app" } a.button href="apps" { "Cancel" } }
    };
    Ok(form.answer(visit.page(
        "Create app",
        html! { .narrow { (heading("Create app", "", html! {})) (visit.post("new-app", fields)) } },
    )))
}
