//! Who is asking, and what they may do. An operation takes an `Access` or a `Permit` of the right
//! need as its first argument, and those can only be had by passing the check.

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use hookhaul_shared::keywords;
use hookhaul_shared::model::{AppId, KeyId};
use hookhaul_shared::settings::Settings;
use moka::sync::Cache;
use secrecy::ExposeSecret;
use sha2::{Digest, Sha256};

use crate::error::{Code, Error, Result};
use crate::service::Service;

/// A revoked key works for this long at most.
const KEY_REMEMBERED_FOR: Duration = Duration::from_millis(500);

keywords! {
    /// `admin` may do everything, `publish` only triggers, and `read` sees all but secrets.
    Scope {
        Admin = "admin",
        Publish = "publish",
        Read = "read",
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Key(Scope),
    /// Someone who followed a link to the portal.
    Customer {
        read_only: bool,
    },
}

#[derive(Debug, Clone, Copy)]
pub struct Caller {
    pub role: Role,
    /// The only app that they can see.
    pub app: Option<AppId>,
    /// The stored key that they hold, or that made their link. `ADMIN_KEY` is not stored.
    pub key: Option<KeyId>,
}

pub trait Need {
    const WHAT: &str;
    fn met_by(caller: &Caller) -> bool;
}

macro_rules! need {
    ($name:ident, $what:literal, $callers:pat) => {
        pub enum $name {}

        impl Need for $name {
            const WHAT: &str = $what;

            fn met_by(caller: &Caller) -> bool {
                matches!((caller.role, caller.app), $callers)
            }
        }
    };
}

need!(Publish, "a key with the scope `publish` or `admin`", (Role::Key(Scope::Admin | Scope::Publish), _));
need!(Read, "a key with the scope `read` or `admin`", (Role::Key(Scope::Admin | Scope::Read), _));
// `View` and `Manage` are what an app's customer may do too; `Read` and `Administer` are for operators alone.
need!(
    View,
    "a key with the scope `read` or `admin`",
    (Role::Key(Scope::Admin | Scope::Read) | Role::Customer { .. }, _)
);
need!(Manage, "a key with the scope `admin`", (Role::Key(Scope::Admin) | Role::Customer { read_only: false }, _));
need!(Administer, "a key with the scope `admin`", (Role::Key(Scope::Admin), _));
need!(Own, "a key with the scope `admin` that is not bound to an app", (Role::Key(Scope::Admin), None));

impl Caller {
    pub fn may<N: Need>(&self) -> bool {
        N::met_by(self)
    }

    fn check<N: Need>(&self) -> Result<()> {
        match self.role {
            _ if self.may::<N>() => Ok(()),
            Role::Key(_) => Err(Error::new(Code::Forbidden, format!("this needs {}", N::WHAT))),
            Role::Customer { .. } => Err(Error::new(Code::Forbidden, "the link that you followed does not allow this")),
        }
    }
}

pub type KeyHash = [u8; 32];

/// Keys are long and random, so a fast hash hides them as well as a slow one would.
pub fn hash_key(key: &str) -> KeyHash {
    Sha256::digest(key).into()
}

pub struct Keys {
    pub admin: Option<KeyHash>,
    recent: Cache<KeyHash, Caller>,
}

impl Keys {
    pub fn new(settings: &Settings) -> Self {
        Self {
            admin: settings.admin_key.as_ref().map(|key| hash_key(key.expose_secret())),
            recent: Cache::builder().max_capacity(10_000).time_to_live(KEY_REMEMBERED_FOR).build(),
        }
    }
}

pub async fn authenticate(service: &Service, hash: KeyHash) -> Result<Caller> {
    const FIND: &str = "
        SELECT id, scope, app_id FROM api_keys
        WHERE key_hash = $1 AND (app_id IS NULL OR (SELECT deleted_at IS NULL FROM apps WHERE id = app_id))";
    if service.keys.admin == Some(hash) {
        return Ok(Caller { role: Role::Key(Scope::Admin), app: None, key: None });
    }
    if let Some(caller) = service.keys.recent.get(&hash) {
        return Ok(caller);
    }
    let row = service.database.connection().await?.query_opt(FIND, &[&&hash[..]]).await?;
    let row = row.ok_or_else(|| Error::new(Code::Unauthorized, "the API key is wrong or has been revoked"))?;
    let caller = Caller { role: Role::Key(row.get("scope")), app: row.get("app_id"), key: row.get("id") };
    service.keys.recent.insert(hash, caller);
    Ok(caller)
}

/// Proof that the caller meets a need.
pub struct Permit<N> {
    pub service: Arc<Service>,
    pub caller: Caller,
    need: PhantomData<fn() -> N>,
}

impl<N: Need> Permit<N> {
    pub fn new(service: Arc<Service>, caller: Caller) -> Result<Self> {
        caller.check::<N>()?;
        Ok(Self { service, caller, need: PhantomData })
    }

    /// Another's app is as good as absent.
    pub async fn open(&self, slug: &str) -> Result<Access<N>> {
        const FIND: &str = "SELECT id FROM apps WHERE slug = $1 AND deleted_at IS NULL";
        let slug = crate::input::slug_in_path(slug, "app")?;
        let row = self.service.database.connection().await?.query_opt(FIND, &[&slug]).await?;
        let id = row.map(|row| row.get("id")).filter(|id| self.caller.app.is_none_or(|own| own == *id));
        let id = id.ok_or_else(|| Error::no_app(slug))?;
        Ok(Access {
            app: OpenApp { service: self.service.clone(), caller: self.caller, id, slug: slug.to_owned() },
            need: PhantomData,
        })
    }
}

/// An app that the caller may read.
#[derive(Clone)]
pub struct OpenApp {
    pub service: Arc<Service>,
    pub caller: Caller,
    pub id: AppId,
    pub slug: String,
}

impl OpenApp {
    pub fn access<N: Need>(&self) -> Result<Access<N>> {
        self.caller.check::<N>()?;
        Ok(Access { app: self.clone(), need: PhantomData })
    }
}

/// Proof that the caller meets a need in one app.
pub struct Access<N> {
    app: OpenApp,
    need: PhantomData<fn() -> N>,
}

impl<N> Deref for Access<N> {
    type Target = OpenApp;

    fn deref(&self) -> &OpenApp {
        &self.app
    }
}
