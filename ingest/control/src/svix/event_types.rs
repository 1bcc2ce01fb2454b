//! Svix's one registry of event types. It is the catalog `svix`, with what a catalog lacks kept beside it.

use std::collections::BTreeMap;

use chrono::Utc;
use hookhaul_intake::matching::check_definition;
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::{check_text, parse_json};
use hookhaul_shared::model::{AppId, CatalogId, EventDefinition, Time};
use hookhaul_shared::store::audit::Entry;
use hookhaul_shared::store::{Json, NoColumns, Statement};
use hookhaul_shared::svix::EventType;
use hookhaul_shared::{row, sql};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::access::{Caller, OpenApp, Own, Permit, View};
use crate::catalogs::{self, MOST_BYTES, MOST_EVENTS, VISIBLE};
use crate::change::{Change, change};
use crate::service::Service;

pub(super) const CATALOG: &str = "svix";
const FIRST_VERSION: &str = "1";
const MOST_FLAGS: usize = 20;

/// By name.
pub type EventTypes = BTreeMap<String, EventType>;

row! {
    struct Stored {
        events: Json<Vec<EventDefinition>>,
        details: Option<Json<EventTypes>>,
        created_at: Time,
    }
}

impl Stored {
    /// The catalog wins, since it can be edited without these details.
    fn event_types(&self) -> EventTypes {
        let new = EventType { created_at: self.created_at, updated_at: self.created_at, ..EventType::default() };
        let joined = self.events.0.iter().cloned().map(
            |EventDefinition { name, description, group, schema, is_archived, .. }| {
                let mut details = self.details.as_ref().and_then(|all| all.0.get(&name)).unwrap_or(&new).clone();
                details.schemas.extend(schema.map(|schema| (FIRST_VERSION.to_owned(), schema)));
                (name.clone(), EventType { name, description, group, archived: is_archived, ..details })
            },
        );
        joined.collect()
    }
}

pub(super) async fn ensure_catalog(change: &Change<'_>) -> Result<()> {
    const ENSURE: Statement<NoColumns> = sql!("
        INSERT INTO catalogs (id, slug, name, description, events)
        SELECT $1, $2, 'Event types', 'Those of Svix''s API.', '[]' WHERE NOT EXISTS (SELECT FROM catalogs WHERE slug = $2)
        ON CONFLICT DO NOTHING");
    Ok(change.execute(ENSURE, &[&CatalogId::mint(), &CATALOG]).await.map(drop)?)
}

/// A caller who is bound to an app sees them only if that app has this catalog.
pub(super) async fn all(service: &Service, caller: &Caller) -> Result<EventTypes> {
    let find = sql!(Stored => "SELECT events, details, created_at ", VISIBLE, " AND slug = $2");
    let stored = service.database.query_opt(find, &[&caller.app, &CATALOG]).await?;
    Ok(stored.as_ref().map(Stored::event_types).unwrap_or_default())
}

/// `token` is the caller's, since a customer's feature flags go with their link.
pub async fn visible(permit: &Permit<View>, token: &str) -> Result<EventTypes> {
    let mut all = all(&permit.service, &permit.caller).await?;
    if let Some(flags) = super::links::feature_flags(permit, token).await? {
        all.retain(|_, it| it.feature_flags.is_empty() || it.feature_flags.iter().any(|flag| flags.contains(flag)));
    }
    Ok(all)
}

fn examples(schema: &RawValue) -> Vec<Box<RawValue>> {
    #[derive(Deserialize)]
    struct WithExamples {
        examples: Vec<Box<RawValue>>,
    }
    serde_json::from_str::<WithExamples>(schema.get()).map(|schema| schema.examples).unwrap_or_default()
}

/// One of those in its schema, or else the one that the app's catalog has.
pub async fn example(app: &OpenApp, name: &str, index: usize) -> Result<Box<RawValue>> {
    if name == "svix.ping" {
        return parse_json("payload", br#"{"success":true}"#);
    }
    let mut events = catalogs::of_app(app).await?.into_iter().flat_map(|catalog| catalog.events);
    let event = events.find(|event| event.name == name).ok_or_else(|| Error::not_found("event type"))?;
    let mut examples = event.schema.as_deref().map(examples).unwrap_or_default();
    examples.extend(event.example_payload.filter(|_| examples.is_empty()));
    examples
        .into_iter()
        .nth(index)
        .ok_or_else(|| Error::invalid("example", "the event type's schema has no such example"))
}

fn definition(event_type: &EventType, version: &str) -> EventDefinition {
    let EventType { name, description, group, archived, .. } = event_type.clone();
    let schema = event_type.schemas.get(version).cloned();
    let first = schema.as_deref().and_then(|schema| examples(schema).into_iter().next());
    let example_payload = first.filter(|example| example.get().starts_with('{'));
    EventDefinition { name, description, group, schema, example_payload, is_archived: archived }
}

/// Gives each back with its verdict.
pub async fn checked(service: &Service, event_types: Vec<EventType>) -> Result<Vec<(EventType, Result<()>)>> {
    let checking = service.intake.workers.run(None, move |slices| {
        let mut verdicts = Vec::new();
        for event_type in event_types {
            let mut verdict = check_flags(&event_type.feature_flags);
            for version in
                event_type.schemas.keys().filter(|key| *key != FIRST_VERSION).map(String::as_str).chain([FIRST_VERSION])
            {
                slices.proceed()?;
                verdict = verdict.and_then(|()| check_definition(&definition(&event_type, version)));
            }
            verdicts.push((event_type, verdict));
        }
        Ok(verdicts)
    });
    checking.await
}

pub(super) fn check_flags(flags: &[String]) -> Result<()> {
    if flags.len() > MOST_FLAGS {
        return Err(Error::invalid("feature_flags", format!("must hold {MOST_FLAGS} at most")));
    }
    flags.iter().try_for_each(|flag| check_text("feature_flags", flag, 256))
}

/// But for their times, and for how their schemas are spaced.
pub(super) fn are_same(one: &EventType, other: &EventType) -> bool {
    let parsed = |schema: &RawValue| serde_json::from_str::<Value>(schema.get()).ok();
    let is_same = |a: &RawValue, b: &RawValue| a.get() == b.get() || parsed(a).is_some_and(|a| Some(a) == parsed(b));
    let [a, b] = [one, other].map(|it| (&it.description, &it.group, it.archived, it.deprecated, &it.feature_flags));
    a == b
        && one.schemas.keys().eq(other.schemas.keys())
        && one.schemas.values().zip(other.schemas.values()).all(|(a, b)| is_same(a, b))
}

/// Edits the registry as a whole, and gives it back. What the edit changes gets the time, unless it sets one itself.
pub async fn alter(permit: &Permit<Own>, edit: impl FnOnce(&mut EventTypes) -> Result<()>) -> Result<EventTypes> {
    const LOCK: Statement<Stored> =
        sql!(Stored => "SELECT events, details, created_at FROM catalogs WHERE slug = $1 FOR NO KEY UPDATE");
    const VALIDATING: Statement<AppId> = sql!(AppId => "
        SELECT id FROM apps WHERE catalog_slug = $1 AND (SELECT spec -> 'validate_payloads' FROM app_specs WHERE app_id = id) = 'true'");
    let change = change(permit).await?;
    ensure_catalog(&change).await?;
    let stored = change.query_one(LOCK, &[&CATALOG]).await?;
    let (before, now, mut changed) = (stored.event_types(), Utc::now(), Vec::new());
    let mut after = before.clone();
    edit(&mut after)?;
    for (name, it) in &mut after {
        let old = before.get(name);
        if let Some(same) = old.filter(|old| are_same(old, it)) {
            it.clone_from(same);
            continue;
        }
        if it.updated_at <= old.map_or(Time::UNIX_EPOCH, |old| old.updated_at) {
            (it.created_at, it.updated_at) = (old.map_or(now, |old| old.created_at), now);
        }
        changed.push(it.clone());
    }
    let removed: Vec<&String> = before.keys().filter(|name| !after.contains_key(*name)).collect();
    if changed.is_empty() && removed.is_empty() {
        return Ok(after);
    }
    let entry = Entry::new("catalog.updated").of(CATALOG);
    let entry =
        entry.with(&json!({ "changed": Vec::from_iter(changed.iter().map(|it| &it.name)), "removed": removed }));
    let mut events = stored.events.0;
    events.retain(|event| after.contains_key(&event.name));
    for (event_type, verdict) in checked(&permit.service, changed).await? {
        verdict?;
        let new = definition(&event_type, FIRST_VERSION);
        match events.iter_mut().find(|event| event.name == new.name) {
            Some(old) => {
                *old = EventDefinition { example_payload: new.example_payload.or(old.example_payload.take()), ..new }
            }
            None => events.push(new),
        }
    }
    save(&change, &events, after.clone()).await?;
    let validating = change.query(VALIDATING, &[&CATALOG]).await?;
    change.commit(entry.altering(validating)).await?;
    Ok(after)
}

async fn save(change: &Change<'_>, events: &[EventDefinition], mut details: EventTypes) -> Result<()> {
    const SAVE: Statement<NoColumns> = sql!(
        "UPDATE catalogs SET events = $2::text::json, details = $3::text::json, updated_at = now() WHERE slug = $1"
    );
    for it in details.values_mut() {
        it.schemas.remove(FIRST_VERSION);
        it.description.clear();
    }
    let (count, events) = (events.len(), serde_json::to_string(events).map_err(Error::internal)?);
    let details = serde_json::to_string(&details).map_err(Error::internal)?;
    if count > MOST_EVENTS || events.len().max(details.len()) > MOST_BYTES {
        let problem = format!("there may be {MOST_EVENTS} event types at most, of {MOST_BYTES} bytes in all");
        return Err(Error::invalid("name", problem));
    }
    change.execute(SAVE, &[&CATALOG, &events, &details]).await?;
    Ok(())
}
