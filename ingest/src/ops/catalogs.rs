//! Event catalogs, which any number of apps can share.

use std::collections::HashSet;

use hookhaul_shared::model::{CatalogId, Time};
use hookhaul_shared::store::{Json, Row};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::page::{Listing, Page, Paging};
use crate::access::{OpenApp, Own, Permit, Read};
use crate::error::{Error, Result};
use crate::input::{check_slug, check_text, optional_text, present, required, slug_in_path};
use crate::matching::EventDefinition;
use crate::service::Service;

const MOST_EVENTS: usize = 1000;
const MOST_BYTES: usize = 4 << 20;

#[derive(Debug, Serialize, ToSchema)]
pub struct Catalog {
    pub deployment_id: String,
    pub slug: String,
    pub name: String,
    pub description: Option<String>,
    pub events: Vec<EventDefinition>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Time,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewCatalog {
    #[schema(pattern = "^[A-Za-z0-9_-]{1,64}$", example = "billing")]
    pub slug: String,
    #[schema(example = "Billing")]
    pub name: String,
    pub description: Option<String>,
    #[serde(default)]
    pub events: Vec<EventDefinition>,
}

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(example = json!({"name": "Billing and tax"}))]
pub struct CatalogChanges {
    #[serde(deserialize_with = "present")]
    pub name: Option<Option<String>>,
    #[serde(deserialize_with = "present")]
    pub description: Option<Option<String>>,
    /// Replaces them all, which is how a schema is changed.
    pub events: Option<Vec<EventDefinition>>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MoreEvents {
    pub events: Vec<EventDefinition>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Archiving {
    #[schema(example = "invoice.paid")]
    pub event_name: String,
    pub is_archived: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct AppEvents {
    pub events: Vec<AppEvent>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct AppEvent {
    pub deployment_id: String,
    pub app_slug: String,
    pub event_name: String,
    pub description: String,
    #[schema(value_type = Option<Object>)]
    pub schema: Option<Box<RawValue>>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
}

impl Catalog {
    fn from_row(service: &Service, row: &Row) -> Self {
        Self {
            deployment_id: service.deployment_id.clone(),
            slug: row.get("slug"),
            name: row.get("name"),
            description: row.get("description"),
            events: row.get::<_, Json<_>>("events").0,
            created_at: row.get("created_at"),
            updated_at: row.get("updated_at"),
        }
    }
}

fn not_found() -> Error {
    Error::not_found("catalog")
}

pub async fn list(permit: &Permit<Read>, paging: &Paging) -> Result<Page<Catalog>> {
    let service = &permit.service;
    Listing::new("SELECT * FROM catalogs", &[])
        .page(&service.database, paging, |row| Ok(Catalog::from_row(service, row)))
        .await
}

/// The slug and the name of each.
pub async fn names(permit: &Permit<Read>) -> Result<Vec<(String, String)>> {
    let connection = permit.service.database.connection().await?;
    let rows = connection.query("SELECT slug, name FROM catalogs ORDER BY slug", &[]).await?;
    Ok(rows.iter().map(|row| (row.get("slug"), row.get("name"))).collect())
}

pub async fn get(permit: &Permit<Read>, slug: &str) -> Result<Catalog> {
    let slug = slug_in_path(slug, "catalog")?;
    let row = permit
        .service
        .database
        .connection()
        .await?
        .query_opt("SELECT * FROM catalogs WHERE slug = $1", &[&slug])
        .await?;
    Ok(Catalog::from_row(&permit.service, &row.ok_or_else(not_found)?))
}

pub async fn of_app(app: &OpenApp) -> Result<Option<Catalog>> {
    const FIND: &str = "SELECT * FROM catalogs WHERE slug = (SELECT catalog_slug FROM apps WHERE id = $1)";
    let row = app.service.database.connection().await?.query_opt(FIND, &[&app.id]).await?;
    Ok(row.map(|row| Catalog::from_row(&app.service, &row)))
}

/// The events of the app's catalog that are not archived.
pub async fn events_of_app(app: &OpenApp) -> Result<AppEvents> {
    let Some(Catalog { events, created_at, .. }) = of_app(app).await? else {
        return Ok(AppEvents { events: Vec::new() });
    };
    let events = events.into_iter().filter(|event| !event.is_archived).map(|event| AppEvent {
        deployment_id: app.service.deployment_id.clone(),
        app_slug: app.slug.clone(),
        event_name: event.name,
        description: event.description,
        schema: event.schema,
        created_at,
    });
    Ok(AppEvents { events: events.collect() })
}

pub async fn create(permit: &Permit<Own>, new: NewCatalog) -> Result<Catalog> {
    const INSERT: &str = "
        INSERT INTO catalogs (id, slug, name, description, events) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING RETURNING *";
    check_slug("slug", &new.slug)?;
    check_text("name", &new.name, 256)?;
    let description = optional_text("description", new.description)?;
    let mut events = Vec::new();
    add_events(&mut events, new.events)?;
    let connection = permit.service.database.connection().await?;
    let row =
        connection.query_opt(INSERT, &[&CatalogId::mint(), &new.slug, &new.name, &description, &Json(events)]).await?;
    let row = row.ok_or_else(|| Error::conflict(format!("`{}` is already in use", new.slug)).of_field("slug"))?;
    Ok(Catalog::from_row(&permit.service, &row))
}

pub async fn update(permit: &Permit<Own>, slug: &str, changes: CatalogChanges) -> Result<Catalog> {
    change(&permit.service, slug, |catalog| {
        if let Some(name) = changes.name {
            catalog.name = required("name", name)?;
            check_text("name", &catalog.name, 256)?;
        }
        if let Some(description) = changes.description {
            catalog.description = optional_text("description", description)?;
        }
        changes.events.map_or(Ok(()), |events| {
            catalog.events.clear();
            add_events(&mut catalog.events, events)
        })
    })
    .await
}

pub async fn append(permit: &Permit<Own>, slug: &str, more: MoreEvents) -> Result<Catalog> {
    change(&permit.service, slug, |catalog| add_events(&mut catalog.events, more.events)).await
}

/// Adds the event, or replaces the one of its name.
pub async fn put_event(permit: &Permit<Own>, slug: &str, event: EventDefinition) -> Result<Catalog> {
    event.check()?;
    change(&permit.service, slug, |catalog| {
        let mut events = std::mem::take(&mut catalog.events);
        match events.iter_mut().find(|known| known.name == event.name) {
            Some(known) => *known = EventDefinition { is_archived: known.is_archived, ..event },
            None => events.push(event),
        }
        add_events(&mut catalog.events, events)
    })
    .await
}

pub async fn archive(permit: &Permit<Own>, slug: &str, archiving: Archiving) -> Result<Catalog> {
    change(&permit.service, slug, |catalog| {
        let event = catalog.events.iter_mut().find(|event| event.name == archiving.event_name);
        event.ok_or_else(|| Error::not_found("event in the catalog").of_field("event_name"))?.is_archived =
            archiving.is_archived;
        Ok(())
    })
    .await
}

async fn change(service: &Service, slug: &str, edit: impl FnOnce(&mut Catalog) -> Result<()>) -> Result<Catalog> {
    const UPDATE: &str = "
        WITH changed_apps AS (UPDATE apps SET config_version = config_version + 1 WHERE catalog_slug = $1)
        UPDATE catalogs SET name = $2, description = $3, events = $4, updated_at = now() WHERE slug = $1 RETURNING *";
    let slug = slug_in_path(slug, "catalog")?;
    let transaction = service.database.transaction().await?;
    let row = transaction.query_opt("SELECT * FROM catalogs WHERE slug = $1 FOR NO KEY UPDATE", &[&slug]).await?;
    let mut catalog = Catalog::from_row(service, &row.ok_or_else(not_found)?);
    edit(&mut catalog)?;
    let row =
        transaction.query_one(UPDATE, &[&slug, &catalog.name, &catalog.description, &Json(catalog.events)]).await?;
    transaction.commit().await?;
    Ok(Catalog::from_row(service, &row))
}

fn add_events(events: &mut Vec<EventDefinition>, more: Vec<EventDefinition>) -> Result<()> {
    let bytes = serde_json::to_vec(&(&events, &more)).map_err(Error::internal)?.len();
    if events.len() + more.len() > MOST_EVENTS || bytes > MOST_BYTES {
        return Err(Error::invalid(
            "events",
            format!("a catalog holds {MOST_EVENTS} events and {MOST_BYTES} bytes at most"),
        ));
    }
    let mut names: HashSet<String> = events.iter().map(|event| event.name.clone()).collect();
    for (index, event) in more.into_iter().enumerate() {
        event.check().map_err(|error| error.of_field(format!("events[{index}]")))?;
        if !names.insert(event.name.clone()) {
            return Err(Error::invalid(
                format!("events[{index}].name"),
                format!("`{}` is in the catalog already", event.name),
            ));
        }
        events.push(event);
    }
    Ok(())
}
