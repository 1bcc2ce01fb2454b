//! Who is asking, and what they may do.

use hookhaul_shared::error::{Code, Error, Result};
use hookhaul_shared::keywords;
use hookhaul_shared::model::endpoint::without_query;
use hookhaul_shared::model::{AppId, KeyId};
use hookhaul_shared::store::audit::Actor;

keywords! {
    /// `admin` may do everything, `publish` only triggers, and `read` sees all but secrets. `support` sees no payloads
    /// or answers' bodies either, and may test, retry, replay and recover.
    Scope {
        Admin = "admin",
        Publish = "publish",
        Read = "read",
        Support = "support",
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The holder of a key, or an operator whose groups give them its scope.
    Key(Scope),
    /// Someone who followed a link to the portal.
    Customer { read_only: bool },
}

#[derive(Debug, Clone)]
pub struct Caller {
    pub role: Role,
    /// The only app that they can see.
    pub app: Option<AppId>,
    /// The stored key that they hold, or that made their link. `ADMIN_KEY` is not stored.
    pub key: Option<KeyId>,
    /// Who they are in the audit log.
    pub actor: Actor,
    pub request: Option<HeldRequest>,
}

/// The right to carry out a request that must act once.
#[derive(Debug, Clone, Copy)]
pub struct HeldRequest {
    pub(crate) key: [u8; 32],
    pub(crate) holder: i64,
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
need!(
    Broadcast,
    "a key with the scope `publish` or `admin` that is not bound to an app",
    (Role::Key(Scope::Admin | Scope::Publish), None)
);
need!(
    Read,
    "a key with the scope `read`, `support` or `admin`",
    (Role::Key(Scope::Admin | Scope::Read | Scope::Support), _)
);
// `View`, `ViewPayloads`, `Resend` and `Manage` are what an app's customer may do too. The rest are for operators alone.
need!(
    View,
    "a key with the scope `read`, `support` or `admin`",
    (Role::Key(Scope::Admin | Scope::Read | Scope::Support) | Role::Customer { .. }, _)
);
need!(
    ViewPayloads,
    "a key with the scope `read` or `admin`",
    (Role::Key(Scope::Admin | Scope::Read) | Role::Customer { .. }, _)
);
need!(
    Resend,
    "a key with the scope `support` or `admin`",
    (Role::Key(Scope::Admin | Scope::Support) | Role::Customer { read_only: false }, _)
);
need!(Manage, "a key with the scope `admin`", (Role::Key(Scope::Admin) | Role::Customer { read_only: false }, _));
need!(Administer, "a key with the scope `admin`", (Role::Key(Scope::Admin), _));
need!(Own, "a key with the scope `admin` that is not bound to an app", (Role::Key(Scope::Admin), None));

impl Caller {
    pub const SYSTEM: Self =
        Self { role: Role::Key(Scope::Admin), app: None, key: None, actor: Actor::SYSTEM, request: None };

    /// A query often holds a token, so it is hidden from support and from a link that shows no secrets.
    pub fn shown_url<'a>(&self, url: &'a str) -> &'a str {
        match self.role {
            Role::Key(Scope::Support) | Role::Customer { read_only: true } => without_query(url),
            _ => url,
        }
    }

    pub fn may<N: Need>(&self) -> bool {
        N::met_by(self)
    }

    pub(crate) fn check<N: Need>(&self) -> Result<()> {
        match self.role {
            _ if self.may::<N>() => Ok(()),
            Role::Key(_) => Err(Error::new(Code::Forbidden, format!("this needs {}", N::WHAT))),
            Role::Customer { .. } => Err(Error::new(Code::Forbidden, "the link that you followed does not allow this")),
        }
    }
}
