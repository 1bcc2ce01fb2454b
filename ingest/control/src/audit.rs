//! Reading the audit log. Nothing edits it, and the scheduler removes what is older than `AUDIT_RETENTION`.

use std::collections::BTreeMap;

use hookhaul_shared::error::Result;
use hookhaul_shared::input::{Moment, period};
use hookhaul_shared::model::{AppId, AuditId, Time};
use hookhaul_shared::row;
use hookhaul_shared::store::audit::Actor;
use hookhaul_shared::store::{Database, Json};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use crate::access::{Access, Permit, Read};
use crate::page::{Page, Paging, listing};

#[derive(Debug, Serialize, ToSchema)]
pub struct AuditEntry {
    pub id: AuditId,
    #[schema(value_type = String, format = DateTime)]
    pub at: Time,
    pub actor: Actor,
    #[schema(example = "endpoint.updated")]
    pub action: String,
    pub app_slug: Option<String>,
    /// The id or the slug of what was acted on.
    pub target_id: Option<String>,
    /// Of a secret it says only `set` or `changed`. It is emptied when its app is deleted.
    pub changes: BTreeMap<String, FieldChange>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct FieldChange {
    pub from: Value,
    pub to: Value,
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AuditFilter {
    /// Such as `endpoint.updated`, or `endpoint.*` for all of a kind.
    pub action: Option<String>,
    /// An actor's id or name.
    pub actor: Option<String>,
    pub target_id: Option<String>,
    pub since: Option<Moment>,
    pub until: Option<Moment>,
}

row! {
    struct Stored {
        id: AuditId,
        actor: Json<Actor>,
        action: String,
        app_slug: Option<String>,
        target_id: Option<String>,
        changes: Json<BTreeMap<String, FieldChange>>,
    }
}

/// A `slug` finds the entries of every app that has had it, deleted ones too.
pub async fn list(
    permit: &Permit<Read>,
    slug: Option<&str>,
    filter: &AuditFilter,
    paging: &Paging,
) -> Result<Page<AuditEntry>> {
    page(&permit.service.database, permit.caller.app, slug, filter, paging).await
}

pub async fn of_app(app: &Access<Read>, filter: &AuditFilter, paging: &Paging) -> Result<Page<AuditEntry>> {
    page(&app.database, Some(app.id), None, filter, paging).await
}

async fn page(
    database: &Database,
    app: Option<AppId>,
    slug: Option<&str>,
    filter: &AuditFilter,
    paging: &Paging,
) -> Result<Page<AuditEntry>> {
    const MATCHING: &str = "
        SELECT id, actor, action, app_slug, target_id, changes FROM audit_entries
        WHERE id BETWEEN $1 AND $2 AND ($3::uuid IS NULL OR app_id = $3) AND ($4::text IS NULL OR app_slug = $4)
          AND ($5::text IS NULL OR action = $5) AND ($6::text IS NULL OR starts_with(action, $6))
          AND ($7::text IS NULL OR $7 IN (actor ->> 'id', actor ->> 'name')) AND ($8::text IS NULL OR target_id = $8)";
    let (since, until) = period(filter.since, filter.until, "until")?;
    let (first, last) = (AuditId::first_at(since), AuditId::last_at(until));
    let kind = filter.action.as_deref().and_then(|action| action.strip_suffix('*'));
    let action = filter.action.as_deref().filter(|_| kind.is_none());
    let shown = |Stored { id, actor, action, app_slug, target_id, changes }| {
        Ok(AuditEntry { id, at: id.time(), actor: actor.0, action, app_slug, target_id, changes: changes.0 })
    };
    listing!(Stored, 8, MATCHING)
        .page(database, &[&first, &last, &app, &slug, &action, &kind, &filter.actor, &filter.target_id], paging, shown)
        .await
}
