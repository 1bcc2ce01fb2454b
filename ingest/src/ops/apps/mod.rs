//! Apps: one customer's endpoints, keys and history.

mod input;

use chrono::Utc;
use hookhaul_shared::broker::Ticket;
use hookhaul_shared::model::{AppId, BUILT_IN_APP, Time};
use hookhaul_shared::signing::{AppSecrets, KeyPair, Rotation, Scheme, Secret};
use hookhaul_shared::store::{Connection, Json, Row, StoreError};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use self::input::Config;
pub(super) use self::input::given_secret;
pub use self::input::{AppInput, EndpointDefaults};
use super::page::{Listing, Page, Paging};
use crate::access::{Access, Administer, Caller, Manage, OpenApp, Own, Permit, Read};
use crate::error::{Code, Error, Result};
use crate::input::{check_slug, required};
use crate::service::Service;

#[derive(Debug, Serialize, ToSchema)]
pub struct App {
    pub deployment_id: String,
    pub app_slug: String,
    pub name: String,
    pub description: Option<String>,
    /// Null for a caller who may not see secrets.
    pub signing_secret: Option<String>,
    pub signature_schemes: Vec<Scheme>,
    /// The public half of the key that is signing now.
    pub application_public_key_pem: String,
    pub failure_notification_emails: Vec<String>,
    pub event_catalog_slug: Option<String>,
    pub validate_payloads: bool,
    pub endpoint_defaults: EndpointDefaults,
    pub is_active: bool,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Time,
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct AppFilter {
    pub include_inactive: Option<bool>,
    /// A part of the slug or the name, in any case.
    pub search: Option<String>,
}

impl App {
    pub(super) fn from_row(service: &Service, caller: &Caller, row: &Row) -> Result<Self> {
        let config = Config::from_row(service, row)?;
        Ok(Self {
            deployment_id: service.deployment_id.clone(),
            app_slug: row.get("slug"),
            name: config.name,
            description: config.description,
            signing_secret: caller.may::<Manage>().then(|| config.secrets.secrets.newest().reveal()),
            signature_schemes: config.schemes,
            application_public_key_pem: config.secrets.key_pairs.current(Utc::now()).public_pem.clone(),
            failure_notification_emails: config.emails,
            event_catalog_slug: config.catalog_slug,
            validate_payloads: config.validate_payloads,
            endpoint_defaults: config.endpoint_defaults,
            is_active: config.is_active,
            created_at: row.get("created_at"),
            updated_at: row.get("updated_at"),
        })
    }
}

pub async fn list(permit: &Permit<Read>, filter: &AppFilter, paging: &Paging) -> Result<Page<App>> {
    const MATCHING: &str = "
        SELECT * FROM apps WHERE deleted_at IS NULL AND ($1::uuid IS NULL OR id = $1) AND ($2 OR is_active)
          AND ($3::text IS NULL OR strpos(lower(slug), lower($3)) > 0 OR strpos(lower(name), lower($3)) > 0)";
    let Permit { service, caller, .. } = permit;
    Listing {
        default_limit: 50,
        ..Listing::new(MATCHING, &[&caller.app, &filter.include_inactive.unwrap_or(false), &filter.search])
    }
    .page(&service.database, paging, |row| App::from_row(service, caller, row))
    .await
}

pub async fn get(app: &OpenApp) -> Result<App> {
    let row =
        app.service.database.connection().await?.query_opt("SELECT * FROM apps WHERE id = $1", &[&app.id]).await?;
    App::from_row(&app.service, &app.caller, &row.ok_or_else(|| Error::not_found("app"))?)
}

pub async fn create(permit: &Permit<Own>, input: AppInput) -> Result<App> {
    App::from_row(&permit.service, &permit.caller, &insert(&permit.service, input).await?)
}

pub async fn ensure_built_in(service: &Service) -> Result<()> {
    const EXISTS: &str = "SELECT FROM apps WHERE slug = $1 AND deleted_at IS NULL";
    if service.database.connection().await?.query_opt(EXISTS, &[&BUILT_IN_APP]).await?.is_some() {
        return Ok(());
    }
    let description = "Operational events: endpoint.disabled, delivery.expired and replay.completed.";
    let input = AppInput {
        app_slug: Some(BUILT_IN_APP.to_owned()),
        name: Some(Some("Hookhaul".to_owned())),
        description: Some(Some(description.to_owned())),
        ..AppInput::default()
    };
    match insert(service, input).await {
        Err(error) if error.code != Code::Conflict => Err(error),
        _ => Ok(()),
    }
}

async fn insert(service: &Service, input: AppInput) -> Result<Row> {
    const INSERT: &str = "
        INSERT INTO apps (id, name, description, is_active, notification_emails, catalog_slug, validate_payloads,
                          signature_schemes, endpoint_defaults, secrets, slug)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) RETURNING *";
    required("name", input.name.as_ref())?;
    let id = AppId::mint();
    let slug = input.app_slug.clone().unwrap_or_else(|| id.to_string());
    check_slug("app_slug", &slug)?;
    let key_pair = KeyPair::generate().map_err(Error::internal)?;
    let mut config =
        Config::new(AppSecrets { secrets: Rotation::new(Secret::generate()), key_pairs: Rotation::new(key_pair) });
    config.apply(input)?;
    write(service, &service.database.connection().await?, INSERT, (id, &slug), &config).await
}

pub async fn update(app: &Access<Administer>, input: AppInput) -> Result<App> {
    if input.app_slug.as_ref().is_some_and(|slug| *slug != app.slug) {
        return Err(Error::invalid("app_slug", "cannot be changed"));
    }
    let reactivates = input.is_active == Some(Some(true));
    let updated = change(app, |config| config.apply(input)).await?;
    if reactivates {
        const ENDPOINTS: &str = "SELECT id FROM endpoints WHERE app_id = $1 AND is_active AND deleted_at IS NULL";
        let endpoints = app.service.database.connection().await?.query(ENDPOINTS, &[&app.id]).await?;
        app.service.tickets.send(endpoints.iter().map(|row| Ticket::for_all(row.get("id"))));
    }
    Ok(updated)
}

/// The one setting of an app that its customer may change.
pub async fn set_emails(app: &Access<Manage>, emails: Vec<String>) -> Result<App> {
    let input = AppInput { failure_notification_emails: Some(Some(emails)), ..AppInput::default() };
    change(app, |config| config.apply(input)).await
}

pub(super) async fn change_secrets(
    app: &Access<Manage>,
    edit: impl FnOnce(&mut AppSecrets) -> Result<()>,
) -> Result<App> {
    change(app, |config| edit(&mut config.secrets)).await
}

async fn change(app: &OpenApp, edit: impl FnOnce(&mut Config) -> Result<()>) -> Result<App> {
    const UPDATE: &str = "
        UPDATE apps SET name = $2, description = $3, is_active = $4, notification_emails = $5, catalog_slug = $6,
            validate_payloads = $7, signature_schemes = $8, endpoint_defaults = $9, secrets = $10,
            config_version = config_version + 1, updated_at = now()
        WHERE id = $1 AND slug = $11 RETURNING *";
    let transaction = app.service.database.transaction().await?;
    let row = transaction
        .query_opt("SELECT * FROM apps WHERE id = $1 AND deleted_at IS NULL FOR NO KEY UPDATE", &[&app.id])
        .await?;
    let mut config = Config::from_row(&app.service, &row.ok_or_else(|| Error::not_found("app"))?)?;
    edit(&mut config)?;
    let row = write(&app.service, &transaction, UPDATE, (app.id, &app.slug), &config).await?;
    transaction.commit().await?;
    App::from_row(&app.service, &app.caller, &row)
}

async fn write(
    service: &Service,
    connection: &Connection,
    sql: &str,
    (id, slug): (AppId, &str),
    config: &Config,
) -> Result<Row> {
    let explain = |error: StoreError| match error {
        _ if error.violates("apps_by_slug") => {
            Error::conflict(format!("`{slug}` is already in use")).of_field("app_slug")
        }
        _ if error.violates("apps_catalog_slug_fkey") => Error::not_found("catalog").of_field("event_catalog_slug"),
        _ => error.into(),
    };
    connection
        .query_one(
            sql,
            &[
                &id,
                &config.name,
                &config.description,
                &config.is_active,
                &config.emails,
                &config.catalog_slug,
                &config.validate_payloads,
                &config.schemes,
                &Json(&config.endpoint_defaults),
                &service.settings.sealer.seal(id, &config.secrets),
                &slug,
            ],
        )
        .await
        .map_err(explain)
}

/// Stops the app and frees its slug. The scheduler removes its data.
pub async fn delete(app: &Access<Administer>) -> Result<()> {
    const DELETE: &str = "UPDATE apps SET deleted_at = now(), config_version = config_version + 1 WHERE id = $1";
    if app.slug == BUILT_IN_APP {
        return Err(Error::conflict("the built-in app cannot be deleted; make it inactive instead"));
    }
    app.service.database.connection().await?.execute(DELETE, &[&app.id]).await?;
    Ok(())
}
