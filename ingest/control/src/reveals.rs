//! Reads that go in the audit log, such as that of a secret. One that is repeated is noted once an hour.

use std::slice;
use std::time::Duration;

use hookhaul_shared::error::Result;
use hookhaul_shared::model::{App, Endpoint, EndpointId, EndpointSecrets};
use hookhaul_shared::store::audit::{self, Entry};
use moka::sync::Cache;
use serde_json::json;

use crate::access::{Caller, Manage, OpenApp};
use crate::keyring::{KeyHash, hash_key};
use crate::service::Service;

pub(crate) type Noted = Cache<KeyHash, ()>;

pub(crate) fn none_noted() -> Noted {
    Cache::builder().max_capacity(50_000).time_to_live(Duration::from_hours(1)).build()
}

/// To be called before these apps are shown with their secrets.
pub async fn of_apps(service: &Service, caller: &Caller, apps: &[App]) -> Result<()> {
    let entry = |app: &App| Entry::new("app.secret_revealed").of(&app.slug).in_app(Some(app.id));
    let shown: Vec<_> = apps.iter().filter_map(|app| Some((entry(app), app.signing_secret.clone()?))).collect();
    note(service, caller, shown).await
}

pub async fn of_app(open: &OpenApp, app: &App) -> Result<()> {
    of_apps(&open.service, &open.caller, slice::from_ref(app)).await
}

/// To be called before these endpoints are shown with their secrets.
pub async fn of_endpoints(app: &OpenApp, endpoints: &[Endpoint]) -> Result<()> {
    let shown = endpoints.iter().filter(|_| app.caller.may::<Manage>()).filter_map(|endpoint| {
        let EndpointSecrets { secrets, poll_token, transformation, .. } = &endpoint.config.secrets;
        let variables = transformation.as_ref().map(|it| &it.variables).filter(|variables| !variables.is_empty());
        let seen = (secrets.as_ref().map(|own| own.newest().reveal()), poll_token.as_ref(), variables);
        (seen != (None, None, None)).then(|| (of_endpoint(app, endpoint.id), json!(seen).to_string()))
    });
    note(&app.service, &app.caller, Vec::from_iter(shown)).await
}

/// To be called before one secret is shown by itself.
pub(crate) async fn of_secret(app: &OpenApp, endpoint: EndpointId, seen: String) -> Result<()> {
    note(&app.service, &app.caller, [(of_endpoint(app, endpoint), seen)]).await
}

fn of_endpoint(app: &OpenApp, id: EndpointId) -> Entry {
    Entry::new("endpoint.secret_revealed").of(id).in_app(Some(app.id))
}

/// Each entry comes with what was seen, since a secret that has changed is news.
pub(crate) async fn note(
    service: &Service,
    caller: &Caller,
    reads: impl IntoIterator<Item = (Entry, String)>,
) -> Result<()> {
    let (marks, entries): (Vec<KeyHash>, Vec<Entry>) = (reads.into_iter())
        .map(|(entry, seen)| (hash_key(&json!([caller.actor, entry.subject(), seen]).to_string()), entry))
        .filter(|(mark, _)| !service.noted.contains_key(mark))
        .unzip();
    if !entries.is_empty() {
        let transaction = service.database.transaction().await?;
        audit::record(&transaction, &caller.actor, &entries).await?;
        transaction.commit().await?;
        marks.into_iter().for_each(|mark| service.noted.insert(mark, ()));
    }
    Ok(())
}
