//! Turns the file into the calls that would make it true, by asking the server what each part of it would change.

use std::collections::{BTreeMap, HashSet};

use hookhaul_shared::model::BUILT_IN_APP;
use hyper::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::file::{File, Problems, WantedApp};
use super::node::{Data, Node};
use super::refusal::Refusal;
use super::{APPS, CATALOGS, list_all};
use crate::client::Client;
use crate::exit::Exit;
use crate::terminal;

/// Apps and endpoints in one request, so that each is answered in a moment.
const OBJECTS_AT_ONCE: usize = 200;
/// That are found in one object.
const MOST_FAULTS: usize = 20;

pub struct Call {
    pub action: Action,
    /// Such as `endpoint acme/orders`.
    pub what: String,
    pub changes: BTreeMap<String, Value>,
    pub method: Method,
    pub path: String,
    pub body: Option<Node>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    Delete,
    Keep,
    Refuse,
}

#[derive(Deserialize)]
struct Answer {
    catalogs: Vec<Step>,
    apps: Vec<AppSteps>,
}

#[derive(Deserialize)]
struct AppSteps {
    app: Step,
    endpoints: Vec<Step>,
    unlisted: Vec<Unlisted>,
}

#[derive(Deserialize)]
struct Step {
    action: Action,
    endpoint_id: Option<String>,
    changes: BTreeMap<String, Value>,
    field: Option<String>,
    cause: Option<String>,
}

#[derive(Deserialize)]
struct Unlisted {
    endpoint_id: String,
    name: String,
}

pub struct Planner<'a> {
    pub client: &'a Client,
    pub problems: &'a mut Problems,
    pub prune: bool,
}

impl Planner<'_> {
    /// In the order in which they can be made. Deletions come last, so that no event falls between an old endpoint and a new.
    pub async fn calls(mut self, file: &mut File) -> anyhow::Result<Vec<Call>> {
        let (catalogs, apps) =
            (file.catalogs.as_deref_mut().unwrap_or_default(), file.apps.as_deref_mut().unwrap_or_default());
        let mut calls = self.catalogs(catalogs).await?;
        let (bar, mut objects) = (terminal::progress("Checking", Some(apps.len() as u64)), 0);
        let parts = apps.split_inclusive_mut(|app| {
            objects = if objects < OBJECTS_AT_ONCE { objects } else { 0 } + 1 + app.endpoints.iter().flatten().count();
            objects >= OBJECTS_AT_ONCE
        });
        for part in parts {
            calls.extend(self.apps(catalogs, part).await?);
            bar.inc(part.len() as u64);
        }
        if self.prune {
            calls.extend(self.pruned(file).await?);
        }
        calls.sort_by_key(|call| call.action == Action::Delete);
        Ok(calls)
    }

    async fn ask(&self, catalogs: impl IntoIterator<Item = &Node>, apps: &[WantedApp]) -> anyhow::Result<Answer> {
        #[derive(Serialize)]
        struct Wanted<'a> {
            catalogs: Vec<&'a Node>,
            apps: Vec<Part<'a>>,
        }
        #[derive(Serialize)]
        struct Part<'a> {
            app: &'a Node,
            endpoints: &'a Option<Vec<Node>>,
        }
        let apps = apps.iter().map(|app| Part { app: &app.fields, endpoints: &app.endpoints }).collect();
        self.client.post("/webhooks/plan", &Wanted { catalogs: catalogs.into_iter().collect(), apps }).await
    }

    async fn catalogs(&mut self, catalogs: &mut [Node]) -> anyhow::Result<Vec<Call>> {
        for _ in 0..MOST_FAULTS {
            let steps = self.ask(&*catalogs, &[]).await?.catalogs;
            if !self.take_out_faults(catalogs.iter_mut().zip(&steps)) {
                return Ok(catalogs.iter().zip(steps).filter_map(|(wanted, step)| catalog(wanted, step)).collect());
            }
        }
        Ok(Vec::new())
    }

    async fn apps(&mut self, catalogs: &[Node], apps: &mut [WantedApp]) -> anyhow::Result<Vec<Call>> {
        for _ in 0..MOST_FAULTS {
            let is_used =
                |catalog: &&Node| apps.iter().any(|app| app.fields.text("event_catalog_slug") == catalog.text("slug"));
            let steps = self.ask(catalogs.iter().filter(is_used), apps).await?.apps;
            let judged = apps.iter_mut().zip(&steps).flat_map(|(WantedApp { fields, endpoints, .. }, steps)| {
                [(fields, &steps.app)].into_iter().chain(endpoints.iter_mut().flatten().zip(&steps.endpoints))
            });
            if !self.take_out_faults(judged) {
                return Ok(apps.iter().zip(steps).flat_map(|(wanted, steps)| self.app(wanted, steps)).collect());
            }
        }
        Ok(Vec::new())
    }

    /// True if asking again may find more.
    fn take_out_faults<'a>(&mut self, judged: impl Iterator<Item = (&'a mut Node, &'a Step)>) -> bool {
        let mut may_find_more = false;
        for (object, Step { field, cause, .. }) in judged.filter(|(_, step)| step.action == Action::Refuse) {
            let field = field.clone().unwrap_or_else(|| "this item".to_owned());
            may_find_more |=
                Refusal { field, cause: cause.clone().unwrap_or_default() }.take_out(object, self.problems);
        }
        may_find_more
    }

    fn app(&self, WantedApp { slug, fields, endpoints }: &WantedApp, steps: AppSteps) -> Vec<Call> {
        let mut calls = Vec::from_iter(call(format!("app {slug}"), fields, steps.app, APPS, &slug.to_string()));
        let list = slug.path("/endpoints");
        for (wanted, step) in endpoints.iter().flatten().zip(steps.endpoints) {
            let name = wanted.text("uid").map_or_else(|| format!("on line {}", wanted.line), str::to_owned);
            let id = step.endpoint_id.clone().unwrap_or_default();
            calls.extend(call(format!("endpoint {name} of {slug}"), wanted, step, &list, &id));
        }
        let unlisted = steps.unlisted.iter().filter(|_| self.prune);
        calls.extend(unlisted.map(|it| deletion(format!("endpoint {} of {slug}", it.name), &list, &it.endpoint_id)));
        calls
    }

    async fn pruned(&mut self, File { catalogs, apps }: &File) -> anyhow::Result<Vec<Call>> {
        let listed: HashSet<&str> = apps.iter().flatten().filter_map(|app| app.fields.text("app_slug")).collect();
        let (mut calls, mut staying) = (Vec::new(), Vec::new());
        for app in list_all(self.client, APPS).await? {
            match app["app_slug"].as_str().unwrap_or_default() {
                slug if listed.contains(slug) => {}
                slug if apps.is_some() && slug != BUILT_IN_APP => {
                    calls.push(deletion(format!("app {slug}"), APPS, slug))
                }
                _ => staying.push(app),
            }
        }
        let Some(catalogs) = catalogs else { return Ok(calls) };
        for stored in list_all(self.client, CATALOGS).await? {
            let slug = stored["slug"].as_str().unwrap_or_default();
            if catalogs.iter().any(|catalog| catalog.text("slug") == Some(slug)) {
                continue;
            }
            let problem = format!("the catalog `{slug}` is not in the file, so --prune would delete it");
            if let Some(user) = staying.iter().find(|app| app["event_catalog_slug"] == slug) {
                return Err(Exit::Conflict.because(format!("{problem}, but the app {} uses it", user["app_slug"])));
            }
            for user in apps.iter().flatten().filter(|app| app.fields.text("event_catalog_slug") == Some(slug)) {
                self.problems.add(user.fields.line_of("event_catalog_slug"), format!("event_catalog_slug: {problem}"));
            }
            calls.push(deletion(format!("catalog {slug}"), CATALOGS, slug));
        }
        Ok(calls)
    }
}

fn catalog(wanted: &Node, step: Step) -> Option<Call> {
    let slug = wanted.text("slug").unwrap_or_default();
    let mut call = call(format!("catalog {slug}"), wanted, step, CATALOGS, slug)?;
    // A change to a catalog keeps what it leaves out.
    if let (Action::Update, Some(Node { data: Data::Map(fields), .. })) = (call.action, &mut call.body) {
        let cleared = [("description", Value::Null), ("events", json!([]))].into_iter();
        fields.retain(|(key, _)| key != "slug");
        fields.extend(
            cleared.filter(|(key, _)| wanted.get(key).is_none()).map(|(key, none)| (key.to_owned(), none.into())),
        );
    }
    Some(call)
}

fn call(what: String, wanted: &Node, step: Step, list: &str, name: &str) -> Option<Call> {
    let (method, path) = match step.action {
        Action::Create => (Method::POST, list.to_owned()),
        Action::Update => (Method::PUT, format!("{list}/{name}")),
        Action::Keep | Action::Delete | Action::Refuse => return None,
    };
    Some(Call { action: step.action, what, changes: step.changes, method, path, body: Some(wanted.clone()) })
}

fn deletion(what: String, list: &str, name: &str) -> Call {
    let path = format!("{list}/{name}");
    Call { action: Action::Delete, what, changes: BTreeMap::new(), method: Method::DELETE, path, body: None }
}
