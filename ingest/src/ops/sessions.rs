//! Customers' links and operators' sign-ins. Each is a random token, of which only a hash is stored.

use chrono::{TimeDelta, Utc};
use hookhaul_shared::keywords;
use hookhaul_shared::model::{AppId, Time};
use hookhaul_shared::sealing::random_bytes;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use crate::access::{Access, Administer, Caller, KeyHash, Permit, Read, Role, Scope, hash_key};
use crate::error::Result;
use crate::input::check_range;
use crate::service::Service;

pub const LINK_PATH: &str = "/portal/enter";
const USUAL_SECONDS: i64 = 12 * 3600;
const LONGEST_SECONDS: i64 = 365 * 86_400;

keywords! {
    TicketType {
        WebhookAppAccess = "webhook_app_access",
    }
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewLink {
    #[serde(rename = "ticket_type")]
    pub _ticket_type: TicketType,
    #[schema(example = "acme")]
    pub webhook_app_slug: String,
    /// Seconds until the link, and every visit made through it, ends. 12 hours by default.
    #[schema(minimum = 1, maximum = 31_536_000)]
    pub expires_in: Option<i64>,
    /// Shows no secrets, and changes nothing.
    pub read_only: Option<bool>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Link {
    pub ticket: String,
    /// In Unix seconds.
    pub expires_at: i64,
    /// Whoever has it is let in.
    pub url: String,
}

pub struct Session {
    pub token: String,
    pub caller: Caller,
    /// Of the only app that the caller can see.
    pub app_slug: Option<String>,
}

pub async fn create_link(permit: &Permit<Administer>, new: NewLink) -> Result<Link> {
    let app = permit.open(&new.webhook_app_slug).await.map_err(|error| error.of_field("webhook_app_slug"))?;
    let seconds = check_range("expires_in", new.expires_in.unwrap_or(USUAL_SECONDS), 1..=LONGEST_SECONDS)?;
    let (ticket, expires_at) = insert(permit, Some((app.id, new.read_only.unwrap_or(false))), seconds).await?;
    let url = format!("{}{LINK_PATH}?ticket={ticket}", permit.service.public_url);
    Ok(Link { ticket, expires_at: expires_at.timestamp(), url })
}

/// Gives the new session's token.
pub async fn sign_in(permit: &Permit<Read>) -> Result<String> {
    Ok(insert(permit, None, USUAL_SECONDS).await?.0)
}

async fn insert<N>(permit: &Permit<N>, customer: Option<(AppId, bool)>, seconds: i64) -> Result<(String, Time)> {
    const INSERT: &str =
        "INSERT INTO sessions (token_hash, key_id, app_id, read_only, expires_at) VALUES ($1, $2, $3, $4, $5)";
    let Permit { service, caller, .. } = permit;
    let (token, expires_at) = (hex::encode(random_bytes::<32>()), Utc::now() + TimeDelta::seconds(seconds));
    let (hash, (app, read_only)) = (stored_hash(service, caller, &token), customer.unzip());
    let connection = service.database.connection().await?;
    connection.execute(INSERT, &[&&hash[..], &caller.key, &app, &read_only, &expires_at]).await?;
    Ok((token, expires_at))
}

fn stored_hash(service: &Service, caller: &Caller, token: &str) -> KeyHash {
    if caller.key.is_some() { hash_key(token) } else { hash_under_admin_key(service, token) }
}

/// Once `ADMIN_KEY` changes, no token leads to this hash any more.
fn hash_under_admin_key(service: &Service, token: &str) -> KeyHash {
    Sha256::new().chain_update(service.keys.admin.unwrap_or_default()).chain_update(token).finalize().into()
}

pub async fn find(service: &Service, token: &str) -> Result<Option<Session>> {
    const FIND: &str = "
        SELECT s.key_id, s.read_only, k.scope, a.id AS app_id, a.slug FROM sessions s
        LEFT JOIN api_keys k ON k.id = s.key_id
        LEFT JOIN apps a ON a.id = coalesce(s.app_id, k.app_id)
        WHERE (s.token_hash = $1 AND s.key_id IS NOT NULL OR s.token_hash = $2)
          AND s.expires_at > now() AND a.deleted_at IS NULL";
    let (plain, under_admin_key) = (hash_key(token), hash_under_admin_key(service, token));
    let row = service.database.connection().await?.query_opt(FIND, &[&&plain[..], &&under_admin_key[..]]).await?;
    Ok(row.map(|row| {
        let role = match row.get("read_only") {
            Some(read_only) => Role::Customer { read_only },
            None => Role::Key(row.get::<_, Option<Scope>>("scope").unwrap_or(Scope::Admin)),
        };
        Session {
            token: token.to_owned(),
            caller: Caller { role, app: row.get("app_id"), key: row.get("key_id") },
            app_slug: row.get("slug"),
        }
    }))
}

/// A customer's link stays good, since others may have been given it too.
pub async fn sign_out(service: &Service, session: &Session) -> Result<()> {
    const DELETE: &str = "DELETE FROM sessions WHERE token_hash = $1 AND app_id IS NULL";
    let hash = stored_hash(service, &session.caller, &session.token);
    service.database.connection().await?.execute(DELETE, &[&&hash[..]]).await?;
    Ok(())
}

pub async fn end_links(app: &Access<Administer>) -> Result<()> {
    app.service.database.connection().await?.execute("DELETE FROM sessions WHERE app_id = $1", &[&app.id]).await?;
    Ok(())
}
