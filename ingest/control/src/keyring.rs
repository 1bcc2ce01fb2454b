//! Tells who holds an API key.

use std::time::Duration;

use hookhaul_shared::context::Context;
use hookhaul_shared::error::{Code, Error, Result};
use hookhaul_shared::model::{AppId, KeyId};
use hookhaul_shared::store::audit::{Actor, ActorType};
use hookhaul_shared::store::{Database, Statement};
use hookhaul_shared::{row, sql};
use moka::sync::Cache;
use secrecy::ExposeSecret;
use sha2::{Digest, Sha256};

use crate::caller::{Caller, Role, Scope};

/// A revoked key works for this long at most.
const REMEMBERED_FOR: Duration = Duration::from_millis(500);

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
    }
}

/// Of the keys that work, less the `AND` that picks one.
pub const LIVE_KEYS: &str = "
    SELECT id, name, scope, app_id FROM api_keys
    WHERE (app_id IS NULL OR (SELECT deleted_at IS NULL FROM apps WHERE id = app_id))";

impl StoredKey {
    pub fn caller(self) -> Caller {
        let actor = Actor { kind: ActorType::Key, id: Some(self.id.to_string()), name: Some(self.name) };
        Caller { role: Role::Key(self.scope), app: self.app_id, key: Some(self.id), actor, request: None }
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
        let caller =
            stored.ok_or_else(|| Error::new(Code::Unauthorized, "the API key is wrong or has been revoked"))?.caller();
        self.recent.insert(hash, caller.clone());
        Ok(caller)
    }
}
