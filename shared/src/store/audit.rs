//! What every change leaves behind, in its own transaction: an entry in the audit log, and a new version of the
//! apps that it alters, against which all caches are checked.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio_postgres::types::Json;
use utoipa::ToSchema;

use super::column;
use super::connection::Transaction;
use super::failure::Result;
use crate::model::{AppId, AuditId};
use crate::{keywords, sql};

keywords! {
    /// A `user` signed in by OpenID Connect, and a `link` is a customer's.
    ActorType {
        AdminKey = "admin_key",
        Key = "key",
        Link = "link",
        System = "system",
        User = "user",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Actor {
    #[serde(rename = "type")]
    pub kind: ActorType,
    pub id: Option<String>,
    pub name: Option<String>,
}

impl Actor {
    pub const SYSTEM: Self = Self { kind: ActorType::System, id: None, name: None };
}

pub struct Entry {
    /// Such as `endpoint.updated`.
    action: &'static str,
    app: Option<AppId>,
    target: Option<String>,
    changes: Map<String, Value>,
    altered: Vec<AppId>,
}

impl Entry {
    pub fn new(action: &'static str) -> Self {
        Self { action, app: None, target: None, changes: Map::new(), altered: Vec::new() }
    }

    pub fn of(self, target: impl ToString) -> Self {
        Self { target: Some(target.to_string()), ..self }
    }

    pub fn in_app(self, app: Option<AppId>) -> Self {
        Self { app: self.app.or(app), ..self }
    }

    pub fn app(&self) -> Option<AppId> {
        self.app
    }

    /// What it says was done, and to what.
    pub fn subject(&self) -> (&'static str, Option<&str>) {
        (self.action, self.target.as_deref())
    }

    /// For a change to how these apps' events are routed or sent.
    pub fn altering(self, apps: impl IntoIterator<Item = AppId>) -> Self {
        Self { altered: apps.into_iter().collect(), ..self }
    }

    /// Notes the fields in which two objects differ. Neither may hold a secret.
    pub fn between(mut self, before: &Value, after: &Value) -> Self {
        for field in [before, after].into_iter().filter_map(Value::as_object).flat_map(Map::keys) {
            if before[field] != after[field] {
                self.changes.insert(field.clone(), json!({ "from": before[field], "to": after[field] }));
            }
        }
        self
    }

    pub fn with(self, values: &Value) -> Self {
        self.between(&Value::Null, values)
    }
}

pub async fn record(transaction: &Transaction, actor: &Actor, entries: &[Entry]) -> Result<()> {
    let record = sql!(
        "WITH altered AS (UPDATE apps SET config_version = config_version + 1 WHERE id = ANY($7))
         INSERT INTO audit_entries (id, app_id, app_slug, actor, action, target_id, changes)
         SELECT id, app, (SELECT slug FROM apps WHERE id = app), $1, action, target, changes
         FROM unnest($2::uuid[], $3::uuid[], $4::text[], $5::text[], $6::json[]) AS entry (id, app, action, target, changes)"
    );
    let altered: Vec<&AppId> = entries.iter().flat_map(|entry| &entry.altered).collect();
    let (ids, apps) = (column(entries, |_| AuditId::mint()), column(entries, |entry| entry.app));
    let (actions, targets) = (column(entries, |entry| entry.action), column(entries, |entry| &entry.target));
    let changes = column(entries, |entry| Json(&entry.changes));
    transaction.execute(record, &[&Json(actor), &ids, &apps, &actions, &targets, &changes, &altered]).await.map(drop)
}
