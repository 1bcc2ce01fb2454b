//! API keys. Only their hashes are stored.

use hookhaul_shared::model::{AppId, KeyId, Time};
use hookhaul_shared::sealing::random_bytes;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::access::{Own, Permit, Scope};
use crate::change::change;
use crate::keyring::hash_key;
use crate::page::{Page, Paging, listing};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::check_text;
use hookhaul_shared::store::audit::Entry;
use hookhaul_shared::store::{NoColumns, Statement};
use hookhaul_shared::{row, sql};
use serde_json::json;

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    #[schema(example = "billing service")]
    pub name: String,
    pub scope: Scope,
    /// Binds the key to this app.
    pub app_slug: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Key {
    pub id: KeyId,
    pub name: String,
    pub scope: Scope,
    pub app_slug: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    /// Only in the answer that creates it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

row! {
    struct Stored {
        id: KeyId,
        name: String,
        scope: Scope,
        slug: Option<String>,
    }
}

pub async fn create(permit: &Permit<Own>, NewKey { name, scope, app_slug }: NewKey) -> Result<Key> {
    const INSERT: Statement<NoColumns> =
        sql!("INSERT INTO api_keys (id, name, scope, app_id, key_hash) VALUES ($1, $2, $3, $4, $5)");
    check_text("name", &name, 256)?;
    let app = match &app_slug {
        Some(slug) => Some(permit.open(slug).await.map_err(|error| error.of_field("app_slug"))?.id),
        None => None,
    };
    let (id, key) = (KeyId::mint(), format!("hh_{}", hex::encode(random_bytes::<24>())));
    let change = change(permit).await?;
    change.execute(INSERT, &[&id, &name, &scope, &app, &&hash_key(&key)[..]]).await?;
    change.commit(Entry::new("key.created").of(id).in_app(app).with(&json!({ "name": name, "scope": scope }))).await?;
    Ok(Key { id, name, scope, app_slug, created_at: id.time(), key: Some(key) })
}

pub async fn list(permit: &Permit<Own>, paging: &Paging) -> Result<Page<Key>> {
    const MATCHING: &str = "
        SELECT k.id, k.name, k.scope, a.slug FROM api_keys k LEFT JOIN apps a ON a.id = k.app_id WHERE a.deleted_at IS NULL";
    listing!(Stored, 0, MATCHING)
        .page(&permit.service.database, &[], paging, |Stored { id, name, scope, slug }| {
            Ok(Key { id, name, scope, app_slug: slug, created_at: id.time(), key: None })
        })
        .await
}

pub async fn revoke(permit: &Permit<Own>, id: KeyId) -> Result<()> {
    let change = change(permit).await?;
    let app =
        change.query_opt(sql!(Option<AppId> => "DELETE FROM api_keys WHERE id = $1 RETURNING app_id"), &[&id]).await?;
    change.commit(Entry::new("key.revoked").of(id).in_app(app.ok_or_else(|| Error::not_found("key"))?)).await
}
