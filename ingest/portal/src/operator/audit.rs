//! The audit log, of the installation and of one app.

use axum::response::Response;
use axum::routing::get;
use hookhaul_control::audit::{self, AuditEntry, AuditFilter, FieldChange};
use hookhaul_control::page::Page;
use hookhaul_shared::error::Result;
use hookhaul_shared::input::parse_query;
use hookhaul_shared::store::audit::{Actor, ActorType};
use maud::{Markup, html};
use serde_json::Value;

use crate::fields::Fields;
use crate::routes::Routes;
use crate::view::form::Form;
use crate::view::parts::{empty, heading, table, time};
use crate::visit::{AppVisit, Visit};

const TITLE: &str = "Audit log";
const LONGEST_VALUE: usize = 300;

pub fn routes() -> Routes {
    Routes::new().route("/audit", get(of_all)).route("/apps/{app}/audit", get(of_app))
}

async fn of_all(visit: Visit) -> Result<Response> {
    let (permit, fields) = (visit.permit()?, &visit.fields);
    let found = async {
        let slug = fields.optional::<String>("app_slug")?;
        audit::list(&permit, slug.as_deref(), &filter(fields)?, &visit.paging()?).await
    };
    let (form, page) = Form::with_result(fields, found.await);
    let body = body(&visit, &form, page, form.text_like("app_slug", "App", "", "A slug"));
    Ok(form.answer(visit.page(TITLE, body)))
}

async fn of_app(visit: AppVisit) -> Result<Response> {
    let app = visit.access()?;
    let found = async { audit::of_app(&app, &filter(&visit.fields)?, &visit.paging()?).await };
    let (form, page) = Form::with_result(&visit.fields, found.await);
    Ok(form.answer(visit.page(TITLE, body(&visit, &form, page, html! {}))))
}

fn filter(fields: &Fields) -> Result<AuditFilter> {
    Ok(AuditFilter { until: fields.period_end("until")?, ..parse_query(&fields.query())? })
}

fn body(visit: &Visit, form: &Form, page: Option<Page<AuditEntry>>, more_controls: Markup) -> Markup {
    let here = &visit.frame.path;
    html! {
        (heading(TITLE, "Every change, sign-in and reveal of a secret.", html! {}))
        form.filters action=(here) {
            (more_controls)
            (form.text_like("action", "Action", "", "endpoint.*"))
            (form.text_like("actor", "Who", "", "A name or an id"))
            (form.text_like("target_id", "What", "", "An id or a slug"))
            (form.time("since", "From", ""))
            (form.time("until", "To", ""))
            .actions { button { "Filter" } @if !form.values.query().is_empty() { a href=(here) { "Clear" } } }
        }
        (form.rest())
        @match page {
            Some(page) if page.total == 0 => (empty("Nothing matches", html! { p { "Try a longer period, or fewer filters." } })),
            Some(page) => {
                (table(&["Time", "Action", "~Who", "~What", "~Changes"], page.data.iter().map(|entry| row(here, entry))))
                (visit.pager(&page, "entry"))
            },
            None => {},
        }
    }
}

fn row(here: &str, entry: &AuditEntry) -> Vec<Markup> {
    let only = |field: &str, value: &str| format!("{here}?{}", Fields::default().with(field, Some(value)).query());
    let Actor { kind, id, name } = &entry.actor;
    let kind = match kind {
        ActorType::AdminKey => "ADMIN_KEY",
        ActorType::Key => "API key",
        ActorType::Link => "Customer link",
        ActorType::System => "The service",
        ActorType::User => "Operator",
    };
    vec![
        time(entry.at),
        html! { code { (entry.action) } },
        html! {
            @match id {
                Some(id) => { a.url href=(only("actor", id)) { (name.as_ref().unwrap_or(id)) } p.hint { (kind) } },
                None => (kind),
            }
        },
        html! {
            @if let Some(target) = &entry.target_id { a.url href=(only("target_id", target)) { (target) } }
            @if let Some(slug) = entry.app_slug.as_ref().filter(|slug| entry.target_id.as_ref() != Some(slug)) { p.hint { "In " (slug) } }
        },
        changes(entry),
    ]
}

fn changes(entry: &AuditEntry) -> Markup {
    let lines = html! {
        @for (field, FieldChange { from, to }) in &entry.changes {
            p.change { strong { (field) } " " @if !from.is_null() { (value(from)) " → " } (value(to)) }
        }
    };
    html! { @if entry.changes.len() > 3 { details { summary { (entry.changes.len()) " fields" } (lines) } } @else { (lines) } }
}

/// The API gives a long one whole.
fn value(value: &Value) -> Markup {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let shown: String = text.chars().take(LONGEST_VALUE).collect();
    html! { code { (shown) @if shown.len() < text.len() { "…" } } }
}
