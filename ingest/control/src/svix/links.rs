//! Customers' links, with the session that they belong to and the feature flags that they carry.

use hookhaul_shared::error::{Code, Error, Result};
use hookhaul_shared::input::{check_range, check_text};
use hookhaul_shared::sql;
use hookhaul_shared::store::audit::Entry;
use hookhaul_shared::store::{NoColumns, Statement};
use serde_json::json;

use super::event_types::check_flags;
use crate::access::{Access, Administer, Permit, Role, View};
use crate::change::change;
use crate::sessions::{self, Link, NewLink, TicketType, stored_hash};

pub struct Grant {
    pub seconds: i64,
    pub read_only: bool,
    pub session_id: Option<String>,
    pub feature_flags: Vec<String>,
}

pub async fn create(
    app: &Access<Administer>,
    Grant { seconds, read_only, session_id, feature_flags }: Grant,
) -> Result<Link> {
    let describe = sql!("INSERT INTO link_details (token_hash, session_id, feature_flags) VALUES ($1, $2, $3)");
    check_flags(&feature_flags)?;
    session_id.iter().try_for_each(|id| check_text("session_id", id, 256))?;
    let new = NewLink {
        _ticket_type: TicketType::WebhookAppAccess,
        theme: None,
        webhook_app_slug: app.slug.clone(),
        expires_in: Some(seconds),
        read_only: Some(read_only),
        actor: None,
    };
    let link = sessions::create_link(&Permit::new(app.service.clone(), app.caller.clone())?, new).await?;
    if session_id.is_some() || !feature_flags.is_empty() {
        let (hash, change) = (stored_hash(&app.service, &app.caller, &link.ticket), change(app).await?);
        change.execute(describe, &[&&hash[..], &session_id, &feature_flags]).await?;
        change.commit(Entry::new("link.described").with(&json!({ "feature_flags": feature_flags }))).await?;
    }
    Ok(link)
}

/// None for an operator, from whom no flag hides anything.
pub(super) async fn feature_flags(permit: &Permit<View>, token: &str) -> Result<Option<Vec<String>>> {
    if !matches!(permit.caller.role, Role::Customer { .. }) {
        return Ok(None);
    }
    let find = sql!(Vec<String> => "SELECT feature_flags FROM link_details WHERE token_hash = $1");
    let hash = stored_hash(&permit.service, &permit.caller, token);
    Ok(Some(permit.service.database.query_opt(find, &[&&hash[..]]).await?.unwrap_or_default()))
}

/// Ends the link whose ticket the caller holds.
pub async fn log_out(permit: &Permit<View>, token: &str) -> Result<()> {
    if !matches!(permit.caller.role, Role::Customer { .. }) {
        return Err(Error::new(Code::Forbidden, "only the token of a portal link can log out; revoke a key instead"));
    }
    let (hash, change) = (stored_hash(&permit.service, &permit.caller, token), change(permit).await?);
    change.execute(sql!("DELETE FROM sessions WHERE token_hash = $1"), &[&&hash[..]]).await?;
    change.commit(Entry::new("link.revoked").in_app(permit.caller.app)).await
}

/// Lets the app's links, or those of some sessions, live for so many seconds more at most.
pub async fn expire(app: &Access<Administer>, seconds: i64, session_ids: Option<Vec<String>>) -> Result<()> {
    const EXPIRE: Statement<NoColumns> = sql!("
        UPDATE sessions SET expires_at = least(expires_at, now() + $2::bigint * interval '1 second')
        WHERE app_id = $1 AND ($3::text[] IS NULL OR (SELECT session_id FROM link_details WHERE token_hash = sessions.token_hash) = ANY($3))");
    check_range("expiry", seconds, 0..=259_200)?;
    session_ids.iter().flatten().try_for_each(|id| check_text("session_ids", id, 256))?;
    let change = change(app).await?;
    change.execute(EXPIRE, &[&app.id, &seconds, &session_ids]).await?;
    change.commit(Entry::new("link.revoked").with(&json!({ "in_seconds": seconds }))).await
}
