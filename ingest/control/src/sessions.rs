//! Customers' links and operators' sign-ins. Each is a random token, of which only a hash is stored.

use hookhaul_shared::model::{AppId, KeyId, Time};
use hookhaul_shared::sealing::random_bytes;
use hookhaul_shared::store::Statement;
use hookhaul_shared::store::audit::{Actor, ActorType, Entry};
use hookhaul_shared::{keywords, row, sql};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use crate::access::{Access, Administer, Caller, Permit, Read, Role};
use crate::change::change;
use crate::keyring::{KeyHash, LIVE_KEYS, StoredKey, hash_key, holder_of_admin_key};
use crate::service::Service;
use hookhaul_shared::error::Result;
use hookhaul_shared::input::check_range;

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
    const INSERT: Statement<Time> = sql!(Time => "
        INSERT INTO sessions (token_hash, key_id, app_id, read_only, expires_at)
        VALUES ($1, $2, $3, $4, now() + $5::bigint * interval '1 second') RETURNING expires_at");
    let (Permit { service, caller, .. }, token) = (permit, hex::encode(random_bytes::<32>()));
    let (hash, (app, read_only)) = (stored_hash(service, caller, &token), customer.unzip());
    let change = change(permit).await?;
    let expires_at = change.query_one(INSERT, &[&&hash[..], &caller.key, &app, &read_only, &seconds]).await?;
    let entry = Entry::new(if app.is_some() { "link.created" } else { "operator.signed_in" }).in_app(app);
    change.commit(entry.with(&json!({ "read_only": read_only, "expires_at": expires_at }))).await?;
    Ok((token, expires_at))
}

fn stored_hash(service: &Service, caller: &Caller, token: &str) -> KeyHash {
    if caller.key.is_some() { hash_key(token) } else { hash_under_admin_key(service, token) }
}

/// Once `ADMIN_KEY` changes, no token leads to this hash any more.
fn hash_under_admin_key(service: &Service, token: &str) -> KeyHash {
    Sha256::new().chain_update(service.keys.admin.unwrap_or_default()).chain_update(token).finalize().into()
}

row! {
    struct Stored {
        key_id: Option<KeyId>,
        read_only: Option<bool>,
        app_id: Option<AppId>,
        slug: Option<String>,
    }
}

pub async fn find(service: &Service, token: &str) -> Result<Option<Session>> {
    const FIND: Statement<Stored> = sql!(Stored => "
        SELECT s.key_id, s.read_only, a.id AS app_id, a.slug FROM sessions s
        LEFT JOIN apps a ON a.id = coalesce(s.app_id, (SELECT app_id FROM api_keys WHERE id = s.key_id))
        WHERE (s.token_hash = $1 AND s.key_id IS NOT NULL OR s.token_hash = $2)
          AND s.expires_at > now() AND a.deleted_at IS NULL");
    let (plain, under_admin_key) = (hash_key(token), hash_under_admin_key(service, token));
    let Some(stored) = service.database.query_opt(FIND, &[&&plain[..], &&under_admin_key[..]]).await? else {
        return Ok(None);
    };
    let maker = match stored.key_id {
        Some(id) => service
            .database
            .query_opt(sql!(StoredKey => LIVE_KEYS, " AND id = $1"), &[&id])
            .await?
            .map(StoredKey::caller),
        None => Some(holder_of_admin_key()),
    };
    let caller = maker.map(|maker| match stored.read_only {
        Some(read_only) => {
            let actor = Actor { kind: ActorType::Link, id: None, name: None };
            Caller { role: Role::Customer { read_only }, app: stored.app_id, actor, ..maker }
        }
        None => maker,
    });
    Ok(caller.map(|caller| Session { token: token.to_owned(), caller, app_slug: stored.slug }))
}

/// For operators. A customer's link stays good, since others may have been given it too.
pub async fn sign_out(permit: &Permit<Read>, token: &str) -> Result<()> {
    let (hash, change) = (stored_hash(&permit.service, &permit.caller, token), change(permit).await?);
    change.execute(sql!("DELETE FROM sessions WHERE token_hash = $1"), &[&&hash[..]]).await?;
    change.commit(Entry::new("operator.signed_out")).await
}

pub async fn end_links(app: &Access<Administer>) -> Result<()> {
    let change = change(app).await?;
    change.execute(sql!("DELETE FROM sessions WHERE app_id = $1"), &[&app.id]).await?;
    change.commit(Entry::new("link.revoked")).await
}
