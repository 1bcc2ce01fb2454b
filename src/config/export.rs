//! `export config`.

use std::collections::HashSet;

use clap::Args;
use hookhaul_shared::model::endpoint::MASK;
use serde_json::{Value, json};

use super::node::Node;
use super::shapes::{APP, CATALOG, ENDPOINT, Shapes};
use super::variables::{VERBATIM, escaped, within};
use super::{APPS, CATALOGS, list_all};
use crate::client::{App, Server};
use crate::terminal;

#[derive(Args)]
pub struct Options {
    /// Only this app, with its catalog
    #[arg(long, value_name = "SLUG")]
    app: Option<App>,
    #[command(flatten)]
    server: Server,
}

pub async fn run(Options { app, server }: Options) -> anyhow::Result<()> {
    let client = server.client()?;
    let (catalogs, apps) = match app {
        None => (list_all(&client, CATALOGS).await?, list_all(&client, APPS).await?),
        Some(slug) => {
            let app: Value = client.get(&slug.path("")).await?;
            match app["event_catalog_slug"] {
                Value::Null => (Vec::new(), vec![app]),
                _ => (vec![client.get(&slug.path("/catalog")).await?], vec![app]),
            }
        }
    };
    let mut writer = Writer { shapes: Shapes::of(&client).await?, variables: HashSet::new() };
    let catalogs: Vec<Value> = catalogs.into_iter().map(|catalog| writer.catalog(catalog)).collect();
    let (bar, mut written) = (terminal::progress("Reading", Some(apps.len() as u64)), Vec::new());
    for app in apps {
        let slug = app["app_slug"].as_str().unwrap_or_default();
        let endpoints = list_all(&client, &format!("{APPS}/{slug}/endpoints")).await?;
        written.push(writer.app(&app, endpoints));
        bar.inc(1);
    }
    drop(bar);
    let file =
        if catalogs.is_empty() { json!({ "apps": written }) } else { json!({ "catalogs": catalogs, "apps": written }) };
    terminal::write(serde_saphyr::to_string(&Node::from(file))?.as_bytes())
}

struct Writer {
    shapes: Shapes,
    variables: HashSet<String>,
}

impl Writer {
    fn catalog(&mut self, catalog: Value) -> Value {
        let mut catalog = self.settable(CATALOG, catalog, "", &Value::Null);
        for event in catalog.get_mut("events").and_then(Value::as_array_mut).into_iter().flatten() {
            event.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, it| !it.is_null() && *it != false));
        }
        catalog
    }

    fn app(&mut self, app: &Value, endpoints: Vec<Value>) -> Value {
        let slug = app["app_slug"].as_str().unwrap_or_default();
        let mut written = self.settable(APP, app.clone(), slug, &Value::Null);
        let endpoints = endpoints.into_iter().zip(1..).map(|(mut endpoint, number): (Value, u32)| {
            let name = endpoint["uid"].as_str().map_or_else(|| number.to_string(), str::to_owned);
            endpoint.as_object_mut().and_then(|fields| fields.remove("app_slug"));
            endpoint.get_mut("tls").and_then(|tls| tls.as_object_mut()?.remove("client_cert_expires_at"));
            for subscription in endpoint.get_mut("subscriptions").and_then(Value::as_array_mut).into_iter().flatten() {
                subscription.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, it| *it != json!({})));
            }
            self.settable(ENDPOINT, endpoint, &format!("{slug}_{name}"), &app["endpoint_defaults"])
        });
        written["endpoints"] = endpoints.collect();
        written
    }

    /// Less what can only be read, and what says nothing. A null says something where it overrides one of the `defaults`.
    fn settable(&mut self, shape: &str, mut object: Value, owner: &str, defaults: &Value) -> Value {
        if let Some(fields) = object.as_object_mut() {
            fields.retain(|field, value| {
                let is_empty = [Value::Null, json!([]), json!({})].contains(value);
                self.shapes.has_field(shape, field)
                    && (!is_empty || field == "subscriptions" || !defaults[field].is_null())
            });
        }
        self.hide_secrets(&mut object, owner, "");
        object
    }

    /// A secret becomes a variable. Unset, that gives the mask, which keeps what is stored.
    fn hide_secrets(&mut self, value: &mut Value, owner: &str, path: &str) {
        match value {
            _ if VERBATIM.contains(&path) => {}
            Value::String(text) if is_secret(path, text) => *text = self.variable(owner, path),
            Value::String(url) if path == "amqp.url" && url.contains(MASK) => {
                *url = escaped(url).replacen(MASK, &self.variable(owner, "amqp.password"), 1);
            }
            Value::String(text) => *text = escaped(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_secrets(item, owner, path)),
            Value::Object(fields) => {
                fields.iter_mut().for_each(|(key, value)| self.hide_secrets(value, owner, &within(path, key)));
            }
            _ => {}
        }
    }

    fn variable(&mut self, owner: &str, path: &str) -> String {
        let mut name = format!("SECRET_{owner}_{path}").to_ascii_uppercase();
        name = name.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
        while !self.variables.insert(name.clone()) {
            name.push('_');
        }
        format!("${{{name}:-{MASK}}}")
    }
}

/// Some read back as they are to an `admin` key. An empty one stays, since a variable cannot be empty.
fn is_secret(path: &str, text: &str) -> bool {
    text == MASK || path == "signing_secret" || path.starts_with("transformation.variables.") && !text.is_empty()
}
