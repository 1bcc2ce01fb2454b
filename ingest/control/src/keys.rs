//! API keys. Only their hashes are stored, and a prefix by which to tell them apart.

use chrono::Utc;
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::{Moment, check_text};
use hookhaul_shared::model::{AppId, KeyId, Time};
use hookhaul_shared::sealing::random_bytes;
use hookhaul_shared::store::audit::Entry;
use hookhaul_shared::store::{NoColumns, Statement, format};
use hookhaul_shared::{row, sql};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::access::{Own, Permit, Scope};
use crate::change::change;
use crate::keyring::hash_key;
use crate::page::{Page, Paging, listing};

/// `hh_` and 32 of the key's 192 bits.
const PREFIX_BYTES: usize = 11;

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    #[schema(example = "billing service")]
    pub name: String,
    pub scope: Scope,
    /// Binds the key to this app.
    pub app_slug: Option<String>,
    /// When it stops working, and with it the links and sign-ins that it made.
    pub expires_at: Option<Moment>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Key {
    pub id: KeyId,
    pub name: String,
    pub scope: Scope,
    pub app_slug: Option<String>,
    /// How the key starts. Null for one that was made before prefixes were kept.
    pub prefix: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub expires_at: Option<Time>,
    /// Up to a minute behind.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_used_at: Option<Time>,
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
        prefix: Option<String>,
        expires_at: Option<Time>,
        last_used_at: Option<Time>,
    }
}

pub async fn create(permit: &Permit<Own>, NewKey { name, scope, app_slug, expires_at }: NewKey) -> Result<Key> {
    const INSERT: Statement<NoColumns> = sql!(
        "INSERT INTO api_keys (id, name, scope, app_id, key_hash, prefix, expires_at) VALUES ($1, $2, $3, $4, $5, $6, $7)"
    );
    check_text("name", &name, 256)?;
    let expires_at = expires_at.map(|moment| moment.0);
    if expires_at.is_some_and(|at| at <= Utc::now()) {
        return Err(Error::invalid("expires_at", "must be in the future"));
    }
    // The release before cannot read that scope, and would let a key outlive its end.
    if let Some(option) = (scope == Scope::Support).then_some("scope").or(expires_at.map(|_| "expires_at"))
        && !format::is_finished(&permit.service.database).await?
    {
        return Err(Error::needs_finish(option));
    }
    let app = match &app_slug {
        Some(slug) => Some(permit.open(slug).await.map_err(|error| error.of_field("app_slug"))?.id),
        None => None,
    };
    let (id, key) = (KeyId::mint(), format!("hh_{}", hex::encode(random_bytes::<24>())));
    let (prefix, change) = (Some(key[..PREFIX_BYTES].to_owned()), change(permit).await?);
    change.execute(INSERT, &[&id, &name, &scope, &app, &&hash_key(&key)[..], &prefix, &expires_at]).await?;
    let described = json!({ "name": name, "scope": scope, "expires_at": expires_at });
    change.commit(Entry::new("key.created").of(id).in_app(app).with(&described)).await?;
    Ok(Key { id, name, scope, app_slug, prefix, created_at: id.time(), expires_at, last_used_at: None, key: Some(key) })
}

/// Expired keys are listed until they are revoked.
pub async fn list(permit: &Permit<Own>, paging: &Paging) -> Result<Page<Key>> {
    const MATCHING: &str = "
        SELECT k.id, k.name, scope, slug, prefix, expires_at, last_used_at
        FROM api_keys k LEFT JOIN apps a ON a.id = k.app_id WHERE a.deleted_at IS NULL";
    let shown = |Stored { id, name, scope, slug, prefix, expires_at, last_used_at }| {
        Ok(Key { id, name, scope, app_slug: slug, prefix, created_at: id.time(), expires_at, last_used_at, key: None })
    };
    listing!(Stored, 0, MATCHING).page(&permit.service.database, &[], paging, shown).await
}

pub async fn revoke(permit: &Permit<Own>, id: KeyId) -> Result<()> {
    let change = change(permit).await?;
    let app =
        change.query_opt(sql!(Option<AppId> => "DELETE FROM api_keys WHERE id = $1 RETURNING app_id"), &[&id]).await?;
    change.commit(Entry::new("key.revoked").of(id).in_app(app.ok_or_else(|| Error::not_found("key"))?)).await
}
