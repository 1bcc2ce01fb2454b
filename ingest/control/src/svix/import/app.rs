//! One app with its endpoints, in one change. A dry run does it all and does not commit.

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::{AppId, Time};
use hookhaul_shared::store::Statement;
use hookhaul_shared::store::audit::Entry;
use hookhaul_shared::svix::OPERATIONAL_APP;
use hookhaul_shared::svix::records::{AppRecord, Report};
use hookhaul_shared::{row, sql};
use serde_json::json;

use super::{CHANGED_HERE, endpoint};
use crate::access::{OpenApp, Own, Permit};
use crate::apps::{self, Stored};
use crate::change::{Change, change};
use crate::redaction::Redaction;
use crate::svix::apps::{blank, ensure_operational, insert, operational};

row! {
    struct Here {
        slug: String,
        updated_at: Time,
        is_deleted: bool,
    }
}

pub async fn import(permit: &Permit<Own>, record: &AppRecord, dry_run: bool) -> Result<Report> {
    const LOCK: Statement<Here> = sql!(Here => "SELECT slug, updated_at, deleted_at IS NOT NULL AS is_deleted FROM apps WHERE id = $1 FOR NO KEY UPDATE");
    let (id, mut report) = (id_of(permit, record, dry_run).await?, Report::default());
    let mut change = change(permit).await?;
    let here = change.query_opt(LOCK, &[&id]).await?;
    let is_live = here.as_ref().is_some_and(|here| !here.is_deleted);
    let slug = match here {
        _ if record.is_deleted && !is_live => return Ok(report),
        Some(here) if here.is_deleted => return Err(Error::conflict("it has been deleted here")),
        Some(here) if record.is_operational => here.slug,
        Some(here) if record.is_deleted => {
            drop(change);
            return delete(permit, record, &here, dry_run).await;
        }
        here => write(permit, &change, (id, here), record, &mut report).await?,
    };
    let (service, database) = (permit.service.clone(), permit.service.database.clone());
    let redaction = Redaction::new(&permit.caller, &[], false);
    let app = OpenApp { service, caller: permit.caller.clone(), id, slug, database, redaction };
    endpoint::import_all(&app, &mut change, record, &mut report).await?;

    let (app_changed, endpoints) = (report.apps.made + report.apps.changed > 0, report.endpoints);
    if !dry_run && (app_changed || endpoints.made + endpoints.changed + endpoints.deleted > 0) {
        let entry = Entry::new("app.imported").of(&app.slug).in_app(Some(id)).altering([id]);
        change.commit(entry.with(&json!({ "endpoints": endpoints }))).await?;
    }
    Ok(report)
}

async fn id_of(permit: &Permit<Own>, record: &AppRecord, dry_run: bool) -> Result<AppId> {
    if !record.is_operational {
        return record.id.parse().map_err(|_| Error::invalid("id", "is not one that Svix makes"));
    }
    if !dry_run {
        ensure_operational(permit).await?;
    }
    Ok(operational(permit).await?.map_or_else(AppId::mint, |app| app.id))
}

async fn delete(permit: &Permit<Own>, record: &AppRecord, here: &Here, dry_run: bool) -> Result<Report> {
    let mut report = Report::default();
    if here.updated_at > record.updated_at {
        report.note(format!("app {}", record.id), format!("deleted in Svix, but {CHANGED_HERE}"));
        return Ok(report);
    }
    if !dry_run {
        apps::delete(&permit.open(&here.slug).await?.access()?).await?;
    }
    report.apps.deleted += 1;
    Ok(report)
}

/// Gives its slug.
async fn write(
    permit: &Permit<Own>,
    change: &Change<'_>,
    (id, here): (AppId, Option<Here>),
    record: &AppRecord,
    report: &mut Report,
) -> Result<String> {
    let service = &permit.service;
    let before = if here.is_some() { Some(Stored::find(change, id).await?.config(service)?) } else { None };
    let mut config = before.clone().map_or_else(blank, |before| Ok(before.masked()))?;
    let spec = &mut config.spec;
    (spec.imported_id, spec.uid) = ((!record.is_operational).then(|| record.id.clone()), record.uid.clone());
    (spec.metadata, spec.endpoint_defaults.requests_per_second) = (record.metadata.clone(), record.throttle_rate);
    spec.name = match &record.name[..record.name.floor_char_boundary(256)] {
        _ if record.is_operational => OPERATIONAL_APP.to_owned(),
        name if name.trim().is_empty() => record.id.clone(),
        name => name.to_owned(),
    };
    config.settle(before.as_ref(), &service.settings)?;

    let is_same = before.is_some_and(|before| json!(before.spec) == json!(config.spec));
    let slug = match here {
        Some(here) if is_same || here.updated_at > record.updated_at => {
            report.apps.unchanged += 1;
            if !is_same {
                report.note(format!("app {}", record.id), CHANGED_HERE);
            }
            return Ok(here.slug);
        }
        Some(here) => {
            report.apps.changed += 1;
            apps::store(service, change, id, &config).await.map(|()| here.slug)?
        }
        None => {
            report.apps.made += 1;
            insert(service, change, id, &config).await?
        }
    };
    let date = sql!("UPDATE apps SET created_at = $2, updated_at = $3 WHERE id = $1");
    change.execute(date, &[&id, &record.created_at, &record.updated_at]).await?;
    Ok(slug)
}
