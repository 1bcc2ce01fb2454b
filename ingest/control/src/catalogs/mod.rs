//! Event catalogs, which any number of apps can share.

mod warnings;

use std::collections::HashSet;

use hookhaul_intake::matching::check_definition;
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::{check_description, check_slug, check_text, slug_in_path};
use hookhaul_shared::model::{AppId, CatalogId, EventDefinition, Time};
use hookhaul_shared::store::audit::Entry;
use hookhaul_shared::store::{Json, Statement};
use hookhaul_shared::{concatcp, row, sql};
use serde_json::{Value, json};

use crate::access::{OpenApp, Own, Permit, Read};
use crate::change::change;
use crate::page::{Page, Paging, listing};

pub(crate) const MOST_EVENTS: usize = 5000;
pub(crate) const MOST_BYTES: usize = 4 << 20;

#[derive(Clone)]
pub struct Catalog {
    pub slug: String,
    pub name: String,
    pub description: Option<String>,
    pub events: Vec<EventDefinition>,
    pub created_at: Time,
    pub updated_at: Time,
}

row! {
    struct Stored {
        slug: String,
        name: String,
        description: Option<String>,
        events: Json<Vec<EventDefinition>>,
        created_at: Time,
        updated_at: Time,
    }
}

row! {
    pub struct Named {
        pub slug: String,
        pub name: String,
    }
}

const COLUMNS: &str = " id, slug, name, description, events, created_at, updated_at ";
/// A caller who is bound to the app `$1` sees only its catalog.
pub(crate) const VISIBLE: &str =
    "FROM catalogs WHERE ($1::uuid IS NULL OR slug = (SELECT catalog_slug FROM apps WHERE id = $1))";

impl From<Stored> for Catalog {
    fn from(Stored { slug, name, description, events, created_at, updated_at }: Stored) -> Self {
        Self { slug, name, description, events: events.0, created_at, updated_at }
    }
}

impl Catalog {
    pub fn event(&mut self, field: &str, name: &str) -> Result<&mut EventDefinition> {
        let found = self.events.iter_mut().find(|event| event.name == name);
        found.ok_or_else(|| Error::not_found("event in the catalog").of_field(field))
    }

    /// The events that are new or changed since `before` are numbered from `first_given` in an error.
    pub(crate) async fn check(
        self,
        permit: &Permit<Own>,
        before: Vec<EventDefinition>,
        first_given: usize,
    ) -> Result<Self> {
        check_text("name", &self.name, 256)?;
        check_description("description", self.description.as_deref())?;
        let checking = permit.service.intake.workers.run(None, move |slices| {
            let text = |event| serde_json::to_string(event).unwrap_or_default();
            let (texts, known): (Vec<String>, HashSet<String>) =
                (self.events.iter().map(text).collect(), before.iter().map(text).collect());
            if texts.len() > MOST_EVENTS || texts.iter().map(String::len).sum::<usize>() > MOST_BYTES {
                return Err(Error::invalid(
                    "events",
                    format!("a catalog holds {MOST_EVENTS} events and {MOST_BYTES} bytes at most"),
                ));
            }
            let mut names = HashSet::new();
            for (index, (event, text)) in self.events.iter().zip(&texts).enumerate() {
                slices.proceed()?;
                let blame = |error: Error| error.of_field(format!("events[{}]", index.saturating_sub(first_given)));
                if !known.contains(text) {
                    check_definition(event).map_err(blame)?;
                }
                if !names.insert(&event.name) {
                    return Err(blame(Error::invalid("name", format!("`{}` is in the catalog already", event.name))));
                }
            }
            Ok(self)
        });
        checking.await
    }

    /// For the audit log.
    fn described(&self) -> Value {
        let events: Vec<&str> = self.events.iter().map(|event| &event.name[..]).collect();
        json!({ "name": self.name, "description": self.description, "events": events })
    }
}

fn not_found() -> Error {
    Error::not_found("catalog")
}

pub async fn list(permit: &Permit<Read>, paging: &Paging) -> Result<Page<Catalog>> {
    listing!(Stored, 1, concatcp!("SELECT", COLUMNS, VISIBLE))
        .page(&permit.service.database, &[&permit.caller.app], paging, |stored| Ok(stored.into()))
        .await
}

pub async fn names(permit: &Permit<Read>) -> Result<Vec<Named>> {
    let names = sql!(Named => "SELECT slug, name ", VISIBLE, " ORDER BY slug");
    Ok(permit.service.database.query(names, &[&permit.caller.app]).await?)
}

pub async fn get(permit: &Permit<Read>, slug: &str) -> Result<Catalog> {
    let (find, slug) = (sql!(Stored => "SELECT", COLUMNS, VISIBLE, " AND slug = $2"), slug_in_path(slug, "catalog")?);
    Ok(permit.service.database.query_opt(find, &[&permit.caller.app, &slug]).await?.ok_or_else(not_found)?.into())
}

pub async fn of_app(app: &OpenApp) -> Result<Option<Catalog>> {
    let find =
        sql!(Stored => "SELECT", COLUMNS, "FROM catalogs WHERE slug = (SELECT catalog_slug FROM apps WHERE id = $1)");
    Ok(app.database.query_opt(find, &[&app.id]).await?.map(Catalog::from))
}

/// The events of the app's catalog that are not archived.
pub async fn offered_to(app: &OpenApp) -> Result<Vec<EventDefinition>> {
    let events = of_app(app).await?.into_iter().flat_map(|catalog| catalog.events);
    Ok(events.filter(|event| !event.is_archived).collect())
}

/// The first hundred apps that use it.
pub async fn users(permit: &Permit<Read>, slug: &str) -> Result<Vec<Named>> {
    const USERS: Statement<Named> = sql!(Named => "
        SELECT slug, (SELECT name FROM app_specs WHERE app_id = id) FROM apps
        WHERE catalog_slug = $1 AND deleted_at IS NULL AND id = coalesce($2, id) ORDER BY slug LIMIT 100");
    Ok(permit.service.database.query(USERS, &[&slug, &permit.caller.app]).await?)
}

/// They name endpoints of any app, so they are for those who may see all.
pub async fn warnings(permit: &Permit<Own>, catalog: &Catalog) -> Result<Vec<String>> {
    warnings::warnings(&permit.service, &catalog.slug, catalog.events.clone()).await
}

pub async fn create(
    permit: &Permit<Own>,
    Named { slug, name }: Named,
    description: Option<String>,
    events: Vec<EventDefinition>,
) -> Result<Catalog> {
    const INSERT: Statement<Stored> = sql!(Stored => "
        INSERT INTO catalogs (id, slug, name, description, events) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING RETURNING", COLUMNS);
    check_slug("slug", &slug)?;
    let (created_at, updated_at) = Default::default();
    let new = Catalog { slug, name, description, events, created_at, updated_at }.check(permit, Vec::new(), 0).await?;
    let change = change(permit).await?;
    let stored = change
        .query_opt(INSERT, &[&CatalogId::mint(), &new.slug, &new.name, &new.description, &Json(&new.events)])
        .await?;
    let stored = stored.ok_or_else(|| Error::conflict(format!("`{}` is already in use", new.slug)).of_field("slug"))?;
    change.commit(Entry::new("catalog.created").of(&new.slug).with(&new.described())).await?;
    Ok(stored.into())
}

pub async fn update(
    permit: &Permit<Own>,
    slug: &str,
    edit: impl FnOnce(&mut Catalog) -> Result<()>,
) -> Result<Catalog> {
    alter(permit, slug, |catalog| edit(catalog).map(|()| 0)).await
}

pub async fn append(permit: &Permit<Own>, slug: &str, more: Vec<EventDefinition>) -> Result<Catalog> {
    alter(permit, slug, |catalog| {
        let first_given = catalog.events.len();
        catalog.events.extend(more);
        Ok(first_given)
    })
    .await
}

async fn alter(permit: &Permit<Own>, slug: &str, edit: impl FnOnce(&mut Catalog) -> Result<usize>) -> Result<Catalog> {
    const LOCK: Statement<Stored> =
        sql!(Stored => "SELECT", COLUMNS, "FROM catalogs WHERE slug = $1 FOR NO KEY UPDATE");
    const UPDATE: Statement<Stored> = sql!(Stored =>
        "UPDATE catalogs SET name = $2, description = $3, events = $4, updated_at = now() WHERE slug = $1 RETURNING", COLUMNS);
    let (slug, change) = (slug_in_path(slug, "catalog")?, change(permit).await?);
    let before = Catalog::from(change.query_opt(LOCK, &[&slug]).await?.ok_or_else(not_found)?);
    let (mut catalog, described) = (before.clone(), before.described());
    let first_given = edit(&mut catalog)?;
    let catalog = catalog.check(permit, before.events, first_given).await?;
    let stored =
        change.query_one(UPDATE, &[&slug, &catalog.name, &catalog.description, &Json(&catalog.events)]).await?;
    let apps = change.query(sql!(AppId => "SELECT id FROM apps WHERE catalog_slug = $1"), &[&slug]).await?;
    change
        .commit(Entry::new("catalog.updated").of(slug).between(&described, &catalog.described()).altering(apps))
        .await?;
    Ok(stored.into())
}

pub async fn delete(permit: &Permit<Own>, slug: &str) -> Result<()> {
    let (slug, change) = (slug_in_path(slug, "catalog")?, change(permit).await?);
    change
        .execute(
            sql!("UPDATE apps SET catalog_slug = NULL WHERE catalog_slug = $1 AND deleted_at IS NOT NULL"),
            &[&slug],
        )
        .await?;
    match change.execute(sql!("DELETE FROM catalogs WHERE slug = $1"), &[&slug]).await {
        Ok(0) => Err(not_found()),
        Ok(_) => change.commit(Entry::new("catalog.deleted").of(slug)).await,
        Err(error) if error.violates("apps_catalog_slug_fkey") => {
            Err(Error::conflict("apps use this catalog; give them another, or none, first"))
        }
        Err(error) => Err(error.into()),
    }
}
