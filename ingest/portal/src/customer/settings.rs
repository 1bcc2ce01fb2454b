//! An app's settings. Its customer sets only who is told of failures.

use axum::response::Response;
use axum::routing::{get, post};
use maud::{Markup, html};

use super::endpoint_form::{TOGETHER, naming, pairs, schedule, signature};
use super::quota;
use crate::catalog_parts::catalog_choice;
use crate::fields::Fields;
use crate::routes::Routes;
use crate::submit::submit;
use crate::view::form::Form;
use crate::view::parts::{card, code, heading};
use crate::view::words::Done;
use crate::visit::AppVisit;
use hookhaul_control::access::{Administer, Manage};
use hookhaul_control::apps;
use hookhaul_control::sessions::{self, NewLink, TicketType};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::{AppConfig, Wait};
use hookhaul_shared::signing::Scheme;

const EMAILS: &str = "failure_notification_emails";

pub fn routes() -> Routes {
    Routes::new()
        .route("/settings", get(show).post(save))
        .route("/settings/emails", post(save_emails))
        .route("/settings/link", post(make_link))
        .route("/settings/end-links", post(end_links))
        .route("/settings/delete", post(delete))
}

/// The page's forms, as they stand in the app or as one was just posted.
struct Forms {
    emails: Form,
    app: Form,
    link: Option<String>,
}

impl Forms {
    fn of(visit: &AppVisit) -> Self {
        let app = &visit.app;
        let values = Fields::default()
            .with("name", Some(&app.spec.name))
            .with("description", app.spec.description.as_ref())
            .with("event_catalog_slug", app.catalog_slug.as_ref())
            .with("validate_payloads", app.spec.validate_payloads.then_some("yes"))
            .with("allow_transformations", app.spec.allow_transformations.then_some("yes"))
            .with("retention", app.spec.retention.map(Wait))
            .with("redact_paths", Some(app.spec.redact_paths.join("\n")))
            .with("is_active", app.is_active.then_some("yes"))
            .with("ed25519", app.spec.signature_schemes.contains(&Scheme::Ed25519).then_some("yes"));
        let values = pairs::fill(values, "metadata", &app.spec.metadata);
        let values = quota::fill(values, app.spec.quota);
        let values = schedule::fill(values, &app.spec.endpoint_defaults.spec().policy);
        let values = signature::fill(values, app.custom_signature.as_ref());
        let emails = Fields::default().with(EMAILS, Some(app.spec.failure_notification_emails.join("\n")));
        Self { emails: Form::of(emails), app: Form::of(values), link: None }
    }
}

async fn show(visit: AppVisit) -> Result<Response> {
    page(&visit, Forms { link: visit.shown().await?, ..Forms::of(&visit) }).await
}

async fn save_emails(visit: AppVisit) -> Result<Response> {
    visit.access::<Manage>()?;
    if !visit.fields.changed(&[EMAILS]) {
        return Ok(visit.done(Done::Saved, &visit.to("/settings")));
    }
    let forms = Forms::of(&visit);
    if let Err(conflict) = visit.fields.check_no_conflict(&forms.emails.values, &[]) {
        return page(&visit, Forms { emails: Form::refused(&visit.fields, conflict), ..forms }).await;
    }
    let typed = visit.fields.text(EMAILS).split(|next: char| next.is_whitespace() || ",;".contains(next));
    let emails: Vec<String> = typed.filter(|email| !email.is_empty()).map(str::to_owned).collect();
    let Err(error) = apps::set_emails(&visit.access()?, emails.clone()).await else {
        return Ok(visit.done(Done::Saved, &visit.to("/settings")));
    };
    // The operation names an address by its place, and people know it by its text.
    let at_fault = emails.iter().enumerate().find(|(index, _)| error.field == Some(format!("{EMAILS}[{index}]")));
    let error =
        at_fault.map_or(error.clone(), |(_, email)| Error::invalid(EMAILS, format!("“{email}” {}", error.problem)));
    page(&visit, Forms { emails: Form::refused(&visit.fields, error), ..Forms::of(&visit) }).await
}

async fn save(visit: AppVisit) -> Result<Response> {
    visit.access::<Administer>()?;
    match submit(&visit, update).await {
        Ok(()) => Ok(visit.done(Done::Saved, &visit.to("/settings"))),
        Err(form) => page(&visit, Forms { app: *form, ..Forms::of(&visit) }).await,
    }
}

async fn update(visit: AppVisit) -> Result<()> {
    let (app, fields) = (visit.access()?, &visit.fields);
    fields.check_no_conflict(&Forms::of(&visit).app.values, TOGETHER)?;
    let saved = apps::update(&app, |app| {
        fields.set("name", &mut app.spec.name, Fields::required)?;
        fields.set("description", &mut app.spec.description, Fields::optional)?;
        fields.set("event_catalog_slug", &mut app.catalog_slug, Fields::optional)?;
        fields.set("validate_payloads", &mut app.spec.validate_payloads, Fields::ticked)?;
        fields.set("allow_transformations", &mut app.spec.allow_transformations, Fields::ticked)?;
        fields.set("is_active", &mut app.is_active, Fields::ticked)?;
        fields.set("retention", &mut app.spec.retention, |fields, name| {
            Ok(fields.optional::<Wait>(name)?.map(|wait| wait.0))
        })?;
        fields.set("redact_paths", &mut app.spec.redact_paths, |fields, name| {
            Ok(fields.text(name).lines().map(str::trim).filter(|path| !path.is_empty()).map(str::to_owned).collect())
        })?;
        if fields.changed(&["ed25519"]) {
            app.spec.signature_schemes.retain(|scheme| *scheme != Scheme::Ed25519);
            app.spec.signature_schemes.extend(fields.has("ed25519").then_some(Scheme::Ed25519));
        }
        pairs::set(fields, "metadata", "metadata", &mut app.spec.metadata)?;
        quota::apply(fields, &mut app.spec.quota)?;
        apply_defaults(fields, app)
    });
    // The defaults have the same fields as in an endpoint's form.
    let as_in_form = |error: Error| {
        let field = error.field.as_ref().map(|field| field.trim_start_matches("endpoint_defaults.").to_owned());
        Error { field, ..error }
    };
    saved.await.map(drop).map_err(as_in_form)
}

fn apply_defaults(fields: &Fields, app: &mut AppConfig) -> Result<()> {
    let defaults = &mut app.spec.endpoint_defaults;
    let mut policy = defaults.spec().policy;
    schedule::apply(fields, &mut policy)?;
    defaults.retry_delays = policy.retry_delays;
    defaults.retry_jitter = policy.retry_jitter;
    defaults.auto_disable_after = policy.auto_disable_after;
    signature::apply(fields, &mut app.secrets.custom_signature)
}

async fn make_link(visit: AppVisit) -> Result<Response> {
    let new = NewLink {
        _ticket_type: TicketType::WebhookAppAccess,
        theme: None,
        webhook_app_slug: visit.open.slug.clone(),
        expires_in: visit.fields.number("expires_in")?,
        read_only: Some(visit.fields.has("read_only")),
        actor: visit.fields.optional("actor")?,
    };
    let link = sessions::create_link(&visit.permit()?, new).await?;
    visit.done_showing(&link.url, &visit.to("/settings")).await
}

async fn end_links(visit: AppVisit) -> Result<Response> {
    sessions::end_links(&visit.access()?).await?;
    Ok(visit.done(Done::Revoked, &visit.to("/settings")))
}

async fn delete(visit: AppVisit) -> Result<Response> {
    apps::delete(&visit.access()?).await?;
    Ok(visit.done(Done::Deleted, "apps"))
}

async fn page(visit: &AppVisit, Forms { emails, app, link }: Forms) -> Result<Response> {
    let body = html! {
        .narrow {
            (heading("Settings", "", html! {}))
            @if visit.may::<Administer>() { (card("Customer link", links(visit, link))) }
            (card("Notifications", notifications(visit, &emails)))
            @if visit.may::<Administer>() { (card("App", app_form(visit, &app).await?)) }
        }
    };
    Ok(emails.answer(app.answer(visit.page("Settings", body))))
}

fn notifications(visit: &AppVisit, form: &Form) -> Markup {
    html! {
        p.muted {
            "An email goes out when an endpoint is disabled or its client certificate is about to expire, and at most daily while its deliveries fail."
            @if visit.frame.service.settings.smtp.is_none() { " Sending email is not set up here yet." }
        }
        @if visit.may::<Manage>() {
            (visit.post(&visit.to("/settings/emails"), html! {
                (form.original())
                (form.lines(EMAILS, "Email addresses", "One on each line."))
                (form.rest())
                button { "Save addresses" }
            }))
        } @else {
            p { "To: " @match &visit.app.spec.failure_notification_emails[..] { [] => "nobody", emails => (emails.join(", ")) } }
        }
    }
}

fn links(visit: &AppVisit, made: Option<String>) -> Markup {
    let form = Form::of(visit.fields.clone());
    let lengths = [(43_200, "12 hours"), (3600, "1 hour"), (604_800, "7 days"), (2_592_000, "30 days")];
    html! {
        p.muted { "Whoever has a link sees this app alone, and can manage its endpoints." }
        (visit.post(&visit.to("/settings/link"), html! {
            .inline { (form.text_like("actor", "For whom", "", "A name for the audit log")) (form.choice("expires_in", "Valid for", "", lengths)) button.primary { "Make a link" } }
            (form.tick("read_only", "Read only", "It shows no secrets, and changes nothing."))
        }))
        @if let Some(link) = made {
            div role="status" {
                (code(&link))
                p.hint { "It is shown only on this page, for five minutes." }
            }
        }
        .actions {
            (visit.confirm(&visit.to("/settings/end-links"), "End all links", "End all of this app's links?", html! {
                p { "Customers who came in through them are signed out at once." }
            }))
        }
    }
}

async fn app_form(visit: &AppVisit, form: &Form) -> Result<Markup> {
    let fields = html! {
        (form.original())
        (form.text("name", "Name", ""))
        (form.text("description", "Description", ""))
        (catalog_choice(visit, form).await?)
        (form.tick("validate_payloads", "Validate payloads", "Refuse an event that is not in the catalog, or that breaks its schema."))
        (form.tick("allow_transformations", "Allow transformations", "Let its endpoints reshape their requests with JavaScript."))
        (form.tick("is_active", "Active", "An inactive app refuses events, and holds what is waiting."))
        (form.tick("ed25519", "Sign with Ed25519 too", "Receivers can then verify Standard Webhooks with a public key."))
        (form.folded("Privacy", &["retention", "redact_paths"], html! {
            (form.text_like("retention", "Keep history for", "Left empty, for as long as the installation does.", "7d"))
            (form.lines("redact_paths", "Redacted paths", "One on each line, such as card.number or items.*.name. Only admins see these values, and receivers' answers."))
        }))
        (form.folded("Notes", &["metadata_name", "metadata"], naming::metadata(form)))
        (quota::controls(form))
        h3 { "What new endpoints start with" }
        (schedule::controls(form))
        (signature::controls(form))
        (form.rest())
        button { "Save app" }
    };
    Ok(html! {
        (visit.post(&visit.to("/settings"), fields))
        .actions {
            (visit.confirm(&visit.to("/settings/delete"), "Delete app", "Delete this app?", html! {
                p { "It stops at once. Its endpoints, keys and whole history are removed for good." }
            }))
        }
    })
}
