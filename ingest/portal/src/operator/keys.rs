//! API keys.

use axum::response::Response;
use axum::routing::{get, post};
use chrono::Utc;
use hookhaul_shared::model::KeyId;
use maud::html;

use crate::routes::Routes;
use crate::view::form::Form;
use crate::view::parts::{Tone, badge, card, code, empty, from_now, heading, table};
use crate::view::words::Done;
use crate::visit::Visit;
use hookhaul_api::extract::Id;
use hookhaul_control::access::Scope;
use hookhaul_control::keys::{self, Key, NewKey};
use hookhaul_shared::error::Result;

const SCOPES: [(Scope, &str); 4] = [
    (Scope::Publish, "Publish: only triggers events"),
    (Scope::Support, "Support: sees no payloads, and may send again"),
    (Scope::Read, "Read: sees all but secrets"),
    (Scope::Admin, "Admin: does everything"),
];

pub fn routes() -> Routes {
    Routes::new().route("/keys", get(list).post(create)).route("/keys/{id}/revoke", post(revoke))
}

async fn list(visit: Visit) -> Result<Response> {
    page(&visit, Form::default(), visit.shown().await?).await
}

async fn create(visit: Visit) -> Result<Response> {
    let (permit, fields) = (visit.permit()?, &visit.fields);
    let created = async {
        let (name, scope, app_slug) =
            (fields.required("name")?, fields.required("scope")?, fields.optional("app_slug")?);
        keys::create(&permit, NewKey { name, scope, app_slug, expires_at: fields.optional("expires_at")? }).await
    };
    match created.await {
        Ok(key) => visit.done_showing(&key.key, "keys").await,
        Err(error) => page(&visit, Form::refused(fields, error), None).await,
    }
}

async fn revoke(visit: Visit, Id(id): Id<KeyId>) -> Result<Response> {
    keys::revoke(&visit.permit()?, id).await?;
    Ok(visit.done(Done::Revoked, "keys"))
}

async fn page(visit: &Visit, form: Form, made: Option<String>) -> Result<Response> {
    let page = keys::list(&visit.permit()?, &visit.paging()?).await?;
    let row =
        |key: &Key| {
            vec![
            html! { (key.name) @if let Some(prefix) = &key.prefix { p.hint { code { (prefix) "…" } } } },
            badge(Tone::Quiet, key.scope.as_str()),
            html! { @match &key.app_slug { Some(slug) => code { (slug) }, None => "All" } },
            from_now(key.created_at),
            key.last_used_at.map_or_else(|| html! { "Not yet" }, from_now),
            match key.expires_at {
                Some(at) if at <= Utc::now() => badge(Tone::Bad, "Expired"),
                at => at.map_or_else(|| html! { "Never" }, from_now),
            },
            visit.confirm(&format!("keys/{}/revoke", key.id), "Revoke", "Revoke this key?", html! {
                p { "“" (key.name) "” stops working within a second, and so do the customer links that it made." }
            }),
        ]
        };
    let fields = html! {
        (form.text("name", "Name", "Who or what will use it."))
        (form.choice("scope", "Scope", "", SCOPES))
        (form.text("app_slug", "Only for this app", "A slug. Left empty, the key is for all apps."))
        (form.time("expires_at", "Expires", "Left empty, it works until it is revoked."))
        (form.rest())
        button.primary { "Create key" }
    };
    let body = html! {
        (heading("API keys", "Give each service its own, with the least scope that will do.", html! {}))
        @if let Some(key) = made {
            div role="status" { (card("Your new key", html! { p.muted { "Copy it now. It is shown only on this page, and only for five minutes." } (code(&key)) })) }
        }
        .columns {
            div {
                @if page.total == 0 {
                    (empty("No keys yet", html! { p { "Only the ADMIN_KEY works so far. Make a key for each service that publishes." } }))
                } @else {
                    (table(&["Name", "Scope", "~App", "~Created", "~Last used", "~Expires", "Action"], page.data.iter().map(row)))
                    (visit.pager(&page, "key"))
                }
            }
            div { (card("Create a key", visit.post("keys", fields))) }
        }
    };
    Ok(form.answer(visit.page("API keys", body)))
}
