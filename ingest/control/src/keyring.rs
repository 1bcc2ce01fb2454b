//! Tells who holds an API key.

use std::time::Duration;

use chrono::Utc;
use hookhaul_shared::context::Context;
use hookhaul_shared::error::{Code, Error, Result};
use hookhaul_shared::model::{AppId, KeyId, Time};
use hookhaul_shared::store::audit::{Actor, ActorType};
use hookhaul_shared::store::{Database, NoColumns, Statement};
use hookhaul_shared::{row, sql};
use moka::sync::Cache;
use secrecy::ExposeSecret;
use sha2::{Digest, Sha256};
use tokio::time::timeout;

use crate::caller::{Caller, Role, Scope};

/// A revoked key works for this long at most.
const REMEMBERED_FOR: Duration = Duration::from_millis(500);
/// A request waits no longer than this for the use of its key to be noted.
const NOTED_WITHIN: Duration = Duration::from_millis(50);

pub type KeyHash = [u8; 32];

/// Keys are long and random, so a fast hash hides them as well as a slow one would.
pub fn hash_key(key: &str) -> KeyHash {
    Sha256::digest(key).into()
}

row! {
    pub struct StoredKey {
        id: KeyId,
        name: String,
        scope: Scope,
        app_id: Option<AppId>,
        expires_at: Option<Time>,
        use_is_noted: bool,
    }
}

/// Of the keys that are not revoked, less the `AND` that picks one.
pub const LIVE_KEYS: &str = "
    SELECT id, name, scope, app_id, expires_at, coalesce(last_used_at > now() - interval '1 minute', false) AS use_is_noted
    FROM api_keys WHERE (app_id IS NULL OR (SELECT deleted_at IS NULL FROM apps WHERE id = app_id))";

impl StoredKey {
    pub fn caller(self) -> Result<Caller> {
        if let Some(at) = self.expires_at.filter(|at| *at <= Utc::now()) {
            return Err(Error::new(Code::Unauthorized, format!("the API key expired at {}", at.format("%FT%TZ"))));
        }
        let actor = Actor { kind: ActorType::Key, id: Some(self.id.to_string()), name: Some(self.name) };
        Ok(Caller { role: Role::Key(self.scope), app: self.app_id, key: Some(self.id), actor, request: None })
    }
}

pub fn holder_of_admin_key() -> Caller {
    Caller { actor: Actor { kind: ActorType::AdminKey, id: None, name: None }, ..Caller::SYSTEM }
}

pub struct Keyring {
    pub(crate) admin: Option<KeyHash>,
    recent: Cache<KeyHash, Caller>,
    /// Intake's connections, since every trigger comes through here.
    database: Database,
}

impl Keyring {
    pub(crate) fn new(context: &Context) -> Self {
        Self {
            admin: context.settings.admin_key.as_ref().map(|key| hash_key(key.expose_secret())),
            recent: Cache::builder().max_capacity(10_000).time_to_live(REMEMBERED_FOR).build(),
            database: context.database.clone(),
        }
    }

    pub async fn authenticate(&self, key: &str) -> Result<Caller> {
        const FIND: Statement<StoredKey> = sql!(StoredKey => LIVE_KEYS, " AND key_hash = $1");
        let hash = hash_key(key);
        if self.admin == Some(hash) {
            return Ok(holder_of_admin_key());
        }
        if let Some(caller) = self.recent.get(&hash) {
            return Ok(caller);
        }
        let stored = self.database.query_opt(FIND, &[&&hash[..]]).await?;
        let stored =
            stored.ok_or_else(|| Error::new(Code::Unauthorized, "the API key is wrong or has been revoked"))?;
        let (id, use_is_noted, caller) = (stored.id, stored.use_is_noted, stored.caller()?);
        self.recent.insert(hash, caller.clone());
        if !use_is_noted {
            let _ = timeout(NOTED_WITHIN, tokio::spawn(note_use(self.database.clone(), id))).await;
        }
        Ok(caller)
    }
}

async fn note_use(database: Database, key: KeyId) {
    const NOTE: Statement<NoColumns> = sql!("
        UPDATE api_keys SET last_used_at = now() WHERE id = (SELECT id FROM api_keys WHERE id = $1 FOR NO KEY UPDATE SKIP LOCKED)");
    if let Err(error) = database.execute(NOTE, &[&key]).await {
        tracing::debug!(%error, "cannot note that a key was used");
    }
}
