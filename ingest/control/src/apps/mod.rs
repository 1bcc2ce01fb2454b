//! Apps: one customer's endpoints, keys and history.

mod stored;
mod uids;

use std::sync::Arc;

use chrono::Utc;
use hookhaul_shared::broker::Ticket;
use hookhaul_shared::error::{Code, Error, Result};
use hookhaul_shared::input::check_slug;
use hookhaul_shared::model::{App, AppConfig, AppId, BUILT_IN_APP, EndpointId};
use hookhaul_shared::signing::{AppSecrets, Secret};
use hookhaul_shared::store::audit::Entry;
use hookhaul_shared::store::{NoColumns, Statement};
use hookhaul_shared::{concatcp, sql};
use serde_json::{Value, json};

use self::stored::save;
pub(crate) use self::stored::{APPS, IS_SOUGHT, Stored, no_such_catalog, sought, store};
use crate::access::{Access, Administer, Caller, Manage, OpenApp, Own, Permit, Read};
use crate::change::change;
use crate::page::{Listing, Page, Paging, listing};
use crate::service::Service;
use crate::withdrawal::withdraw;

pub async fn list(
    permit: &Permit<Read>,
    search: Option<&str>,
    include_inactive: bool,
    paging: &Paging,
) -> Result<Page<App>> {
    const MATCHING: &str =
        concatcp!(APPS, " AND ", IS_SOUGHT, " AND ($4::uuid IS NULL OR id = $4) AND ($5 OR is_active)");
    let (Permit { service, caller, .. }, (text, upper, lower)) = (permit, sought(search));
    Listing { default_limit: 50, ..listing!(Stored, 5, MATCHING) }
        .page(&service.database, &[&text, &upper, &lower, &caller.app, &include_inactive], paging, |app| {
            app.shown(service, caller)
        })
        .await
}

pub async fn get(app: &OpenApp) -> Result<App> {
    Stored::find(&app.database.connection().await?, app.id).await?.shown(&app.service, &app.caller)
}

pub(crate) async fn config(app: &OpenApp) -> Result<AppConfig> {
    Stored::find(&app.database.connection().await?, app.id).await?.config(&app.service)
}

/// Without a slug, it gets its id as one.
pub async fn create(
    permit: &Permit<Own>,
    slug: Option<String>,
    edit: impl FnOnce(&mut AppConfig) -> Result<()>,
) -> Result<App> {
    const INSERT: Statement<NoColumns> = sql!("INSERT INTO apps (id, slug, secrets) VALUES ($1, $2, '')");
    let (id, mut config) = (AppId::mint(), AppConfig::new(AppSecrets::generate().map_err(Error::internal)?));
    let slug = slug.unwrap_or_else(|| id.to_string());
    edit(&mut config)?;
    config.settle(None, &permit.service.settings)?;
    check_slug("app_slug", &slug)?;

    let change = change(permit).await?;
    change.execute(INSERT, &[&id, &slug]).await.map_err(|error| match error {
        _ if error.violates("apps_by_slug") => {
            Error::conflict(format!("`{slug}` is already in use")).of_field("app_slug")
        }
        _ => error.into(),
    })?;
    let stored = save(&permit.service, &change, id, &config).await?;
    change.commit(Entry::new("app.created").of(&slug).in_app(Some(id)).with(&described(&config))).await?;
    stored.shown(&permit.service, &permit.caller)
}

pub async fn ensure_built_in(service: Arc<Service>) -> Result<()> {
    let permit = Permit::new(service, Caller::SYSTEM)?;
    let made = match permit.open(BUILT_IN_APP).await {
        Err(error) if error.code == Code::NotFound => create(&permit, Some(BUILT_IN_APP.to_owned()), |config| {
            config.spec.name = "Hookhaul".to_owned();
            config.spec.description =
                Some("Operational events, such as endpoint.disabled and delivery.expired.".to_owned());
            Ok(())
        })
        .await
        .map(drop),
        found => found.map(drop),
    };
    made.or_else(|error| if error.code == Code::Conflict { Ok(()) } else { Err(error) })
}

pub async fn update(app: &Access<Administer>, edit: impl FnOnce(&mut AppConfig) -> Result<()>) -> Result<App> {
    alter(app, "app.updated", edit).await
}

/// Edits the app, or makes it if there is none.
pub async fn put(
    permit: &Permit<Administer>,
    slug: &str,
    edit: impl FnOnce(&mut AppConfig) -> Result<()> + Clone,
) -> Result<App> {
    // Each is lost only to another call that makes or deletes this very app.
    const MOST_RACES: usize = 8;
    for _ in 0..MOST_RACES {
        let updated = async { update(&permit.open(slug).await?, edit.clone()).await }.await;
        let is_absent = updated.as_ref().is_err_and(|error| error.code == Code::NotFound && error.field.is_none());
        if !is_absent || !permit.caller.may::<Own>() {
            return updated;
        }
        let owner = Permit::new(permit.service.clone(), permit.caller.clone())?;
        match create(&owner, Some(slug.to_owned()), edit.clone()).await {
            Err(error) if error.code == Code::Conflict && error.field.as_deref() == Some("app_slug") => {}
            created => return created,
        }
    }
    Err(Error::conflict("other calls keep making and deleting this app; try again"))
}

/// The one setting of an app that its customer may change.
pub async fn set_emails(app: &Access<Manage>, emails: Vec<String>) -> Result<App> {
    alter(app, "app.updated", |config| {
        config.spec.failure_notification_emails = emails;
        Ok(())
    })
    .await
}

/// For a caller who may be the app's customer, whose edit must come to no more than [`set_emails`] does.
pub async fn update_within_rights(
    app: &Access<Manage>,
    edit: impl FnOnce(&mut AppConfig) -> Result<()>,
) -> Result<App> {
    let of_operators = |config: &AppConfig| {
        let mut fields = described(config);
        fields["failure_notification_emails"] = Value::Null;
        (fields, json!(config.secrets))
    };
    alter(app, "app.updated", |config| {
        let before = of_operators(config);
        edit(config)?;
        if of_operators(config) == before { Ok(()) } else { app.caller.check::<Administer>() }
    })
    .await
}

pub(crate) async fn alter<N>(
    app: &Access<N>,
    action: &'static str,
    edit: impl FnOnce(&mut AppConfig) -> Result<()>,
) -> Result<App> {
    let mut change = change(app).await?;
    change.execute(sql!("SELECT FROM apps WHERE id = $1 FOR NO KEY UPDATE"), &[&app.id]).await?;
    let before = Stored::find(&change, app.id).await?.config(&app.service)?;
    let mut config = before.clone().masked();
    edit(&mut config)?;
    config.settle(Some(&before), &app.service.settings)?;
    // Another's catalog is as good as absent.
    if app.caller.app.is_some() && config.catalog_slug.is_some() && config.catalog_slug != before.catalog_slug {
        return Err(no_such_catalog());
    }

    let stored = save(&app.service, &change, app.id, &config).await?;
    let now = Utc::now();
    let still_signs = |secret: &&Secret| config.secrets.secrets.valid(now).any(|valid| valid == *secret);
    if !before.secrets.secrets.valid(now).all(|secret| still_signs(&secret)) {
        let withdrawn: Vec<&Secret> = before.secrets.secrets.values().filter(|secret| !still_signs(secret)).collect();
        withdraw(app, &change, &withdrawn).await?;
    }
    if config.is_active && !before.is_active {
        let endpoints = sql!(EndpointId => "SELECT id FROM endpoint_states WHERE app_id = $1 AND sendable");
        let endpoints = change.query(endpoints, &[&app.id]).await?;
        change.wake(endpoints.into_iter().map(Ticket::for_all));
    }
    let mut after = described(&config);
    if config.secrets.secrets.newest() != before.secrets.secrets.newest() {
        after["signing_secret"] = "changed".into();
    }
    if config.sealed_options().is_some() && config.secrets.custom_signature != before.secrets.custom_signature {
        after["endpoint_defaults"]["custom_signature"] = "changed".into();
    }
    change.commit(Entry::new(action).of(&app.slug).between(&described(&before), &after).altering([app.id])).await?;
    stored.shown(&app.service, &app.caller)
}

/// For the audit log.
pub(crate) fn described(config: &AppConfig) -> Value {
    let mut fields = json!(config.spec);
    (fields["is_active"], fields["event_catalog_slug"]) = (json!(config.is_active), json!(config.catalog_slug));
    if config.secrets.custom_signature.is_some() {
        fields["endpoint_defaults"]["custom_signature"] = "set".into();
    }
    fields
}

/// Stops the app and frees its slug. The scheduler removes its data.
pub async fn delete(app: &Access<Administer>) -> Result<()> {
    if app.slug == BUILT_IN_APP {
        return Err(Error::conflict("the built-in app cannot be deleted; make it inactive instead"));
    }
    let change = change(app).await?;
    change.execute(sql!("UPDATE apps SET deleted_at = now(), catalog_slug = NULL WHERE id = $1"), &[&app.id]).await?;
    change.commit(Entry::new("app.deleted").of(&app.slug).altering([app.id])).await
}
