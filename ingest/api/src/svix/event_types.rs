use std::collections::BTreeMap;

use axum::Json;
use hookhaul_control::access::{Own, Permit, View};
use hookhaul_control::svix::event_types::{self, EventTypes};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::required;
use hookhaul_shared::model::Time;
use hookhaul_shared::svix::EventType;
use http::{HeaderMap, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::extract::{Path, Query};
use super::openapi_import::Document;
use super::page::{Order, Page, Paging};
use super::route::{Route, routes};
use super::wire::{body, check_names, either, not_null};
use crate::extract::{Input, bearer};

type Schemas = BTreeMap<String, Box<RawValue>>;

pub fn routes() -> Vec<Route> {
    routes! {
        "/event-type" => get list_event_types, post create_event_type;
        "/event-type/import/openapi" => post import_event_types;
        "/event-type/{name}" => get get_event_type, put put_event_type, patch update_event_type, delete archive_event_type;
    }
}

body!(EventTypeIn {
    name: String,
    description: String,
    archived: bool,
    deprecated: bool,
    schemas: Schemas,
    group_name: String,
    feature_flags: Vec<String>,
    feature_flag: String,
});

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct EventTypeOut {
    name: String,
    description: String,
    archived: bool,
    deprecated: bool,
    schemas: Option<Schemas>,
    group_name: Option<String>,
    feature_flag: Option<String>,
    feature_flags: Option<Vec<String>>,
    created_at: Time,
    updated_at: Time,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Options {
    include_archived: bool,
    with_content: bool,
    expunge: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OpenApiIn {
    spec: Option<Value>,
    spec_raw: Option<String>,
    dry_run: Option<bool>,
    replace_all: Option<bool>,
}

impl EventTypeIn {
    fn whole(self, name: &str) -> Result<EventType> {
        let mut new = EventType { name: name.to_owned(), ..EventType::default() };
        check_names("name", [&new.name], b"")?;
        required("description", self.description.as_ref())?;
        let (archived, deprecated) = (self.archived.filter(Option::is_some), self.deprecated.filter(Option::is_some));
        Self { archived, deprecated, ..self }.apply(&mut new).map(|()| new)
    }

    fn apply(self, it: &mut EventType) -> Result<()> {
        it.description = not_null("description", self.description)?.unwrap_or(std::mem::take(&mut it.description));
        it.archived = not_null("archived", self.archived)?.unwrap_or(it.archived);
        it.deprecated = not_null("deprecated", self.deprecated)?.unwrap_or(it.deprecated);
        it.group = self.group_name.unwrap_or(it.group.take());
        if let Some(schemas) = self.schemas {
            it.schemas = schemas.unwrap_or_default();
        }
        if let Some(flags) = either(self.feature_flags, self.feature_flag.map(|flag| flag.map(|flag| vec![flag]))) {
            it.feature_flags = flags.unwrap_or_default();
        }
        Ok(())
    }
}

fn shown(it: EventType) -> EventTypeOut {
    EventTypeOut {
        name: it.name,
        description: it.description,
        archived: it.archived,
        deprecated: it.deprecated,
        schemas: Some(it.schemas).filter(|schemas| !schemas.is_empty()),
        group_name: it.group,
        feature_flag: it.feature_flags.first().cloned(),
        feature_flags: Some(it.feature_flags).filter(|flags| !flags.is_empty()),
        created_at: it.created_at,
        updated_at: it.updated_at,
    }
}

fn not_found() -> Error {
    Error::not_found("event type")
}

fn one_of(mut all: EventTypes, name: &str) -> Result<Json<EventTypeOut>> {
    all.remove(name).map(shown).map(Json).ok_or_else(not_found)
}

async fn list_event_types(
    permit: Permit<View>,
    headers: HeaderMap,
    Query(options): Query<Options>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<EventTypeOut>>> {
    let (leaf, all) =
        (paging.leaf::<String>(Order::Ascending)?, event_types::visible(&permit, bearer(&headers)?).await?);
    let mut rows: Vec<EventType> = all.into_values().filter(|it| options.include_archived || !it.archived).collect();
    if !leaf.window.ascending {
        rows.reverse();
    }
    if let Some(past) = &leaf.window.past {
        rows.retain(|it| if leaf.window.ascending { it.name > *past } else { it.name < *past });
    }
    rows.iter_mut().filter(|_| !options.with_content).for_each(|it| it.schemas.clear());
    Ok(leaf.page(rows, |it| it.name.clone()).shown(shown))
}

async fn get_event_type(permit: Permit<View>, headers: HeaderMap, path: Path) -> Result<Json<EventTypeOut>> {
    one_of(event_types::visible(&permit, bearer(&headers)?).await?, path.get("name"))
}

/// One that is archived comes back as it is given here.
async fn create_event_type(
    permit: Permit<Own>,
    Input(input): Input<EventTypeIn>,
) -> Result<(StatusCode, Json<EventTypeOut>)> {
    let name = required("name", input.name.clone().flatten())?;
    let new = input.whole(&name)?;
    let all = event_types::alter(&permit, |all| match all.insert(name.clone(), new) {
        Some(old) if !old.archived => {
            Err(Error::conflict(format!("`{name}` is an event type already")).of_field("name"))
        }
        _ => Ok(()),
    });
    Ok((StatusCode::CREATED, one_of(all.await?, &name)?))
}

async fn put_event_type(
    permit: Permit<Own>,
    path: Path,
    Input(input): Input<EventTypeIn>,
) -> Result<(StatusCode, Json<EventTypeOut>)> {
    let (new, mut status) = (input.whole(path.get("name"))?, StatusCode::OK);
    let all = event_types::alter(&permit, |all| {
        if all.insert(new.name.clone(), new).is_none() {
            status = StatusCode::CREATED;
        }
        Ok(())
    });
    let put = one_of(all.await?, path.get("name"))?;
    Ok((status, put))
}

async fn update_event_type(
    permit: Permit<Own>,
    path: Path,
    Input(input): Input<EventTypeIn>,
) -> Result<Json<EventTypeOut>> {
    let name = path.get("name");
    one_of(event_types::alter(&permit, |all| input.apply(all.get_mut(name).ok_or_else(not_found)?)).await?, name)
}

async fn archive_event_type(permit: Permit<Own>, path: Path, Query(options): Query<Options>) -> Result<StatusCode> {
    let archived = event_types::alter(&permit, |all| {
        all.get_mut(path.get("name")).ok_or_else(not_found)?.archived = true;
        all.retain(|name, _| !options.expunge || name != path.get("name"));
        Ok(())
    });
    archived.await.map(|_| StatusCode::NO_CONTENT)
}

async fn import_event_types(permit: Permit<Own>, Input(input): Input<OpenApiIn>) -> Result<Json<Value>> {
    let reading =
        permit.service.intake.workers.run(None, |_| Document::read(input.spec, input.spec_raw)?.event_types());
    let found = reading.await?;
    let (names, listed): (Vec<String>, Vec<EventTypeOut>) =
        found.iter().map(|it| (it.name.clone(), shown(it.clone()))).unzip();
    if input.dry_run == Some(true) {
        event_types::checked(&permit.service, found).await?.into_iter().try_for_each(|(_, verdict)| verdict)?;
        return Ok(Json(json!({ "data": { "modified": names, "to_modify": listed } })));
    }
    let merged = event_types::alter(&permit, |all| {
        all.values_mut().for_each(|old| old.archived |= input.replace_all == Some(true));
        all.extend(names.iter().cloned().zip(found));
        Ok(())
    });
    merged.await?;
    Ok(Json(json!({ "data": { "modified": names } })))
}
