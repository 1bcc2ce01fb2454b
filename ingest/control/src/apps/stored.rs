//! An app as its rows hold it: reading, finding and saving.

use chrono::Utc;
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::{App, AppConfig, AppId, Time};
use hookhaul_shared::store::{Connection, Document, NoColumns, Statement, StoreError};
use hookhaul_shared::{row, sql};

use super::uids;
use crate::access::{Caller, Manage, Read};
use crate::change::Change;
use crate::service::Service;

row! {
    pub(crate) struct Stored {
        id: AppId,
        slug: String,
        is_active: bool,
        catalog_slug: Option<String>,
        spec: Document,
        secrets: Vec<u8>,
        created_at: Time,
        updated_at: Time,
    }
}

pub(crate) const APPS: &str = "
    SELECT id, slug, is_active, catalog_slug, (SELECT spec FROM app_specs WHERE app_id = id), secrets, created_at, updated_at
    FROM apps WHERE deleted_at IS NULL";

/// Whether the slug or the name holds the text `$1`, in any case. The database's own `lower` may know only ASCII, so
/// `$2` and `$3` are the two cases of the text's letters.
pub(crate) const IS_SOUGHT: &str = "($1::text IS NULL OR strpos(lower(slug), $1) > 0
    OR apps.id IN (SELECT app_id FROM app_specs AS named WHERE strpos(lower(translate(named.name, $2, $3)), $1) > 0))";

pub(crate) fn sought(search: Option<&str>) -> (Option<String>, String, String) {
    let text = search.map(str::to_lowercase);
    let letters = text.iter().flat_map(|text| text.chars()).filter(|letter| letter.to_uppercase().len() == 1);
    let (upper, lower) = letters.flat_map(|letter| letter.to_uppercase().zip([letter])).unzip();
    (text, upper, lower)
}

impl Stored {
    pub(crate) async fn find(connection: &Connection, id: AppId) -> Result<Self> {
        connection.query_opt(sql!(Stored => APPS, " AND id = $1"), &[&id]).await?.ok_or_else(|| Error::not_found("app"))
    }

    pub(crate) fn config(&self, service: &Service) -> Result<AppConfig> {
        Ok(AppConfig {
            spec: self.spec.clone().read(self.id)?,
            is_active: self.is_active,
            catalog_slug: self.catalog_slug.clone(),
            secrets: service.settings.sealer.open(self.id, &self.secrets)?,
        })
    }

    pub(crate) fn shown(self, service: &Service, caller: &Caller) -> Result<App> {
        let (AppConfig { mut spec, is_active, catalog_slug, secrets }, now) =
            (self.config(service)?.masked(), Utc::now());
        // They are the operator's notes about the customer.
        spec.metadata.retain(|_, _| caller.may::<Read>());
        Ok(App {
            id: self.id,
            slug: self.slug,
            spec,
            is_active,
            catalog_slug,
            signing_secret: caller.may::<Manage>().then(|| secrets.secrets.newest().reveal()),
            public_key_pem: secrets.key_pairs.current(now).public_pem.clone(),
            ed25519_public_key: secrets.ed25519_keys.map(|keys| keys.current(now).public_key()),
            custom_signature: secrets.custom_signature,
            secret_schedule: secrets.secrets.schedule(now),
            key_schedule: secrets.key_pairs.schedule(now),
            created_at: self.created_at,
            updated_at: self.updated_at,
        })
    }
}

pub(super) async fn save(service: &Service, change: &Change<'_>, id: AppId, config: &AppConfig) -> Result<Stored> {
    store(service, change, id, config).await?;
    Stored::find(change, id).await
}

pub(crate) async fn store(service: &Service, change: &Change<'_>, id: AppId, config: &AppConfig) -> Result<()> {
    const SAVE: Statement<NoColumns> =
        sql!("UPDATE apps SET is_active = $2, catalog_slug = $3, secrets = $4, updated_at = now() WHERE id = $1");
    const SAVE_SPEC: Statement<NoColumns> =
        sql!("INSERT INTO app_specs (app_id, spec) VALUES ($1, $2) ON CONFLICT (app_id) DO UPDATE SET spec = $2");
    let explain =
        |error: StoreError| if error.violates("apps_catalog_slug_fkey") { no_such_catalog() } else { error.into() };
    let sealed = service.settings.sealer.seal(id, &config.secrets);
    change.execute(SAVE, &[&id, &config.is_active, &config.catalog_slug, &sealed]).await.map_err(explain)?;
    change.execute(SAVE_SPEC, &[&id, &Document::of(&config.spec, config.sealed_options())]).await?;
    uids::set(change, id, config.spec.uid.as_deref()).await
}

pub(crate) fn no_such_catalog() -> Error {
    Error::not_found("catalog").of_field("event_catalog_slug")
}
