//! Proof that a caller may do something. An operation takes an `Access` or a `Permit` of the right need as its first
//! argument, and those can only be had by passing the check.

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::slug_in_path;
use hookhaul_shared::model::AppId;
use hookhaul_shared::store::{Database, Json, Statement};
use hookhaul_shared::{row, sql};

pub use crate::caller::{
    Administer, Broadcast, Caller, HeldRequest, Manage, Need, Own, Publish, Read, Resend, Role, Scope, View,
    ViewPayloads,
};
use crate::redaction::Redaction;
use crate::service::Service;

/// Proof that the caller meets a need.
pub struct Permit<N> {
    pub service: Arc<Service>,
    pub caller: Caller,
    need: PhantomData<fn() -> N>,
}

row! {
    struct Found {
        id: AppId,
        redact_paths: Option<Json<Vec<String>>>,
        allows_scripts: bool,
    }
}

impl<N: Need> Permit<N> {
    pub fn new(service: Arc<Service>, caller: Caller) -> Result<Self> {
        caller.check::<N>()?;
        Ok(Self { service, caller, need: PhantomData })
    }

    /// Another's app is as good as absent.
    pub async fn open(&self, slug: &str) -> Result<Access<N>> {
        const FIND: Statement<Found> = sql!(Found => "
            SELECT id, spec -> 'redact_paths' AS redact_paths, spec ? 'allow_transformations' AS allows_scripts
            FROM apps CROSS JOIN LATERAL (SELECT spec FROM app_specs WHERE app_id = id LIMIT 1) AS own WHERE slug = $1 AND deleted_at IS NULL");
        let slug = slug_in_path(slug, "app")?;
        let found = self.service.database.query_opt(FIND, &[&slug]).await?;
        let found = found.filter(|found| self.caller.app.is_none_or(|own| own == found.id));
        let Found { id, redact_paths, allows_scripts } = found.ok_or_else(|| Error::no_app(slug))?;
        let app = OpenApp {
            service: self.service.clone(),
            caller: self.caller.clone(),
            id,
            slug: slug.to_owned(),
            database: self.service.database.for_app(id),
            redaction: Redaction::new(
                &self.caller,
                &redact_paths.map(|paths| paths.0).unwrap_or_default(),
                allows_scripts,
            ),
        };
        Ok(Access { app, need: PhantomData })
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
    pub(crate) redaction: Redaction,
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
