//! API keys. Only their hashes are stored.

use hookhaul_shared::model::{KeyId, Time};
use hookhaul_shared::sealing::random_bytes;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::page::{Listing, Page, Paging};
use crate::access::{Own, Permit, Scope, hash_key};
use crate::error::{Error, Result};
use crate::input::check_text;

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

pub async fn create(permit: &Permit<Own>, NewKey { name, scope, app_slug }: NewKey) -> Result<Key> {
    const INSERT: &str = "INSERT INTO api_keys (id, name, scope, app_id, key_hash) VALUES ($1, $2, $3, $4, $5)";
    check_text("name", &name, 256)?;
    let app = match &app_slug {
        Some(slug) => Some(permit.open(slug).await.map_err(|error| error.of_field("app_slug"))?.id),
        None => None,
    };
    let (id, key) = (KeyId::mint(), format!("hh_{}", hex::encode(random_bytes::<24>())));
    permit
        .service
        .database
        .connection()
        .await?
        .execute(INSERT, &[&id, &name, &scope, &app, &&hash_key(&key)[..]])
        .await?;
    Ok(Key { id, name, scope, app_slug, created_at: id.time(), key: Some(key) })
}

pub async fn list(permit: &Permit<Own>, paging: &Paging) -> Result<Page<Key>> {
    const MATCHING: &str = "
        SELECT k.id, k.name, k.scope, a.slug FROM api_keys k LEFT JOIN apps a ON a.id = k.app_id WHERE a.deleted_at IS NULL";
    Listing::new(MATCHING, &[])
        .page(&permit.service.database, paging, |row| {
            let id: KeyId = row.get("id");
            Ok(Key {
                id,
                name: row.get("name"),
                scope: row.get("scope"),
                app_slug: row.get("slug"),
                created_at: id.time(),
                key: None,
            })
        })
        .await
}

pub async fn revoke(permit: &Permit<Own>, id: KeyId) -> Result<()> {
    match permit.service.database.connection().await?.execute("DELETE FROM api_keys WHERE id = $1", &[&id]).await? {
        0 => Err(Error::not_found("key")),
        _ => Ok(()),
    }
}
