//! What putting catalogs, apps and endpoints in place would change, and what would be refused. Nothing is written, so
//! each is judged against the ones planned before it.

use std::collections::{BTreeMap, HashMap};

use hookhaul_shared::error::{Code, Error, Result};
use hookhaul_shared::input::check_slug;
use hookhaul_shared::keywords;
use hookhaul_shared::model::{AppConfig, EndpointId, EventDefinition};
use hookhaul_shared::signing::AppSecrets;
use serde::Serialize;
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use crate::access::{OpenApp, Own, Permit, Read};
use crate::apps;
use crate::catalogs::{self, Catalog};
use crate::endpoints::{self, Edit};

keywords! {
    PlannedAction {
        Create = "create",
        Update = "update",
        Keep = "keep",
        Refuse = "refuse",
    }
}

#[derive(Serialize, ToSchema)]
pub struct Step {
    pub action: PlannedAction,
    /// Of the endpoint that it stands for, if there is one.
    pub endpoint_id: Option<EndpointId>,
    /// `{from, to}` for each field that an update changes, or null for one that holds a secret.
    #[schema(value_type = Object)]
    pub changes: BTreeMap<String, Value>,
    /// At fault in a refusal.
    pub field: Option<String>,
    pub cause: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct AppSteps {
    pub app: Step,
    pub endpoints: Vec<Step>,
    /// The app's other endpoints, if any list was given.
    pub unlisted: Vec<Unlisted>,
}

#[derive(Serialize, ToSchema)]
pub struct Unlisted {
    pub endpoint_id: EndpointId,
    /// Its uid, or else its URL.
    pub name: String,
}

/// An object's fields, for comparing.
pub(crate) struct Fields {
    pub shown: Value,
    pub secret: Value,
}

impl Step {
    pub(crate) fn between(before: Option<Fields>, after: &Fields) -> Self {
        let Some(before) = before else { return Self::to(PlannedAction::Create) };
        let shown = differing(&before.shown, &after.shown)
            .map(|field| (field.to_owned(), json!({ "from": before.shown[field], "to": after.shown[field] })));
        let secret = differing(&before.secret, &after.secret)
            .map(|field| (if field == "secrets" { "signing_secret" } else { field }.to_owned(), Value::Null));
        let changes: BTreeMap<_, _> = secret.chain(shown).collect();
        Self {
            action: if changes.is_empty() { PlannedAction::Keep } else { PlannedAction::Update },
            changes,
            ..Self::to(PlannedAction::Keep)
        }
    }

    /// A fault of ours says nothing of the plan, and ends it.
    pub fn or_refusal(planned: Result<Self>) -> Result<Self> {
        match planned {
            Err(Error { code, field, problem, .. }) if code.status().is_client_error() => {
                Ok(Self { field, cause: Some(problem), ..Self::to(PlannedAction::Refuse) })
            }
            planned => planned,
        }
    }

    fn to(action: PlannedAction) -> Self {
        Self { action, endpoint_id: None, changes: BTreeMap::new(), field: None, cause: None }
    }
}

fn differing<'a>(before: &'a Value, after: &'a Value) -> impl Iterator<Item = &'a str> {
    let fields = [before, after].into_iter().filter_map(Value::as_object).flat_map(Map::keys);
    fields.map(String::as_str).filter(|field| before[field] != after[field])
}

/// Users' JSON by what it means, however it is spelt.
pub(crate) fn meaning(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|_| json.into())
}

pub struct Planner<'a> {
    permit: &'a Permit<Own>,
    reader: Permit<Read>,
    catalogs: HashMap<String, Vec<EventDefinition>>,
}

impl<'a> Planner<'a> {
    pub fn new(permit: &'a Permit<Own>) -> Result<Self> {
        Ok(Self {
            permit,
            reader: Permit::new(permit.service.clone(), permit.caller.clone())?,
            catalogs: HashMap::new(),
        })
    }

    pub async fn catalog(&mut self, wanted: Catalog) -> Result<Step> {
        check_slug("slug", &wanted.slug)?;
        self.catalogs.insert(wanted.slug.clone(), wanted.events.clone());
        let before = found(catalogs::get(&self.reader, &wanted.slug).await)?;
        let events = before.as_ref().map(|before| before.events.clone()).unwrap_or_default();
        let after = wanted.check(self.permit, events, 0).await?;
        Ok(Step::between(before.as_ref().map(of_catalog), &of_catalog(&after)))
    }

    /// The endpoints are judged even if the app is refused, so that one plan finds as much as it can.
    pub async fn app(
        &mut self,
        slug: &str,
        edit: impl FnOnce(&mut AppConfig) -> Result<()>,
        wanted: Option<Vec<impl Edit + Clone>>,
    ) -> Result<AppSteps> {
        let open = found(self.permit.open(slug).await)?;
        let open: Option<&OpenApp> = open.as_deref();
        let (before, mut config) = match open {
            Some(app) => apps::config(app).await.map(|config| (Some(config.clone()), config.masked()))?,
            None => (None, AppConfig::new(AppSecrets::generate().map_err(Error::internal)?)),
        };
        let settled = check_slug("app_slug", slug)
            .and_then(|()| edit(&mut config))
            .and_then(|()| config.settle(before.as_ref(), &self.permit.service.settings));
        let catalog = self.events_of(config.catalog_slug.as_deref()).await?;
        let step = settled.and_then(|()| match catalog {
            Some(_) => Ok(Step::between(before.as_ref().map(of_app), &of_app(&config))),
            None => Err(apps::no_such_catalog()),
        });
        // What is wrong with the app must not be found again in each endpoint.
        if step.is_err() {
            config.spec.allow_transformations = true;
            config.spec.endpoint_defaults = Default::default();
            config.secrets.custom_signature = None;
        }
        let (endpoints, unlisted) = match wanted {
            Some(wanted) => {
                endpoints::plan(&self.permit.service, open, &config, &catalog.unwrap_or_default(), wanted).await?
            }
            None => Default::default(),
        };
        Ok(AppSteps { app: Step::or_refusal(step)?, endpoints, unlisted })
    }

    /// None if there will be no such catalog.
    async fn events_of(&mut self, slug: Option<&str>) -> Result<Option<Vec<EventDefinition>>> {
        let Some(slug) = slug else { return Ok(Some(Vec::new())) };
        if !self.catalogs.contains_key(slug) {
            let stored = found(catalogs::get(&self.reader, slug).await)?;
            self.catalogs.extend(stored.map(|stored| (stored.slug, stored.events)));
        }
        Ok(self.catalogs.get(slug).cloned())
    }
}

fn found<T>(sought: Result<T>) -> Result<Option<T>> {
    sought.map(Some).or_else(|error| if error.code == Code::NotFound { Ok(None) } else { Err(error) })
}

fn of_catalog(Catalog { name, description, events, .. }: &Catalog) -> Fields {
    let names: Vec<&str> = events.iter().map(|event| &event.name[..]).collect();
    let mut shown = json!({ "name": name, "description": description, "events": names });
    for event in events {
        let fields = meaning(&serde_json::to_string(event).unwrap_or_default());
        for (field, value) in
            fields.as_object().into_iter().flatten().filter(|(field, value)| *field != "name" && **value != false)
        {
            shown[format!("events.{}.{field}", event.name)] = value.clone();
        }
    }
    Fields { shown, secret: Value::Null }
}

fn of_app(config: &AppConfig) -> Fields {
    let mut shown = json!(config.spec);
    (shown["is_active"], shown["event_catalog_slug"]) = (json!(config.is_active), json!(config.catalog_slug));
    Fields { shown, secret: json!(config.secrets) }
}
