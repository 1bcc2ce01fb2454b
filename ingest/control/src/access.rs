//! Proof that a caller may do something. An operation takes an `Access` or a `Permit` of the right need as its first
//! argument, and those can only be had by passing the check.

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::slug_in_path;
use hookhaul_shared::model::AppId;
use hookhaul_shared::sql;
use hookhaul_shared::store::Database;

pub use crate::caller::{
    Administer, Broadcast, Caller, HeldRequest, Manage, Need, Own, Publish, Read, Role, Scope, View,
};
use crate::service::Service;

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
        let find = sql!(AppId => "SELECT id FROM apps WHERE slug = $1 AND deleted_at IS NULL");
        let slug = slug_in_path(slug, "app")?;
        let id = self.service.database.query_opt(find, &[&slug]).await?;
        let id = id.filter(|id| self.caller.app.is_none_or(|own| own == *id));
        let id = id.ok_or_else(|| Error::no_app(slug))?;
        let (service, caller, database) =
            (self.service.clone(), self.caller.clone(), self.service.database.for_app(id));
        Ok(Access { app: OpenApp { service, caller, id, slug: slug.to_owned(), database }, need: PhantomData })
    }
}

/// An app that the caller may read.
#[derive(Clone)]
pub struct OpenApp {
    pub service: Arc<Service>,
    pub caller: Caller,
    pub id: AppId,
    pub slug: String,
    /// On which it takes turns with the other apps.
    pub(crate) database: Database,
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
