//! The demo app: something to send an event to, and the words that say how.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail};
use hookhaul_shared::model::{EndpointId, Status};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::client::{App, Client};
use crate::exit::Exit;
use crate::remote::Delivery;
use crate::terminal;

/// How the next run finds the endpoint again.
const DESCRIPTION: &str = "The receiver of hookhaul dev";
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub struct Demo {
    pub client: Client,
    pub app: App,
    endpoint: EndpointId,
}

impl Demo {
    /// Makes the app and its endpoint, or puts those of an earlier run back in order.
    pub async fn set_up(client: Client, receiver_url: &str) -> anyhow::Result<Self> {
        let app: App = "demo".parse().map_err(anyhow::Error::msg)?;
        match client.patch(&app.path(""), &json!({ "is_active": true })).await {
            Err(error) if Exit::of(&error) == Exit::NotFound => {
                client.post("/webhooks/apps", &json!({ "app_slug": app.to_string(), "name": "Demo" })).await?
            }
            patched => patched?,
        };
        let (path, all) = (app.path("/endpoints"), [("include_inactive", Some("true".to_owned()))]);
        let endpoints = client.list::<Value>(&path, &all, usize::MAX).await?.data;
        let earlier = endpoints.iter().find(|endpoint| endpoint["description"] == DESCRIPTION);
        let subscriptions = json!([{ "event_name": "*" }]);
        let wanted = json!({ "url": receiver_url, "description": DESCRIPTION, "subscriptions": subscriptions, "is_active": true });
        let mut endpoint = match earlier.and_then(|endpoint| endpoint["id"].as_str()) {
            Some(id) => client.patch(&format!("{path}/{id}"), &wanted).await?,
            None => client.post(&path, &wanted).await?,
        };
        Ok(Self { client, app, endpoint: serde_json::from_value(endpoint["id"].take())? })
    }

    pub async fn introduce(&self, key: &str, amqp_url: &str, env_file: &Path) -> anyhow::Result<()> {
        let Self { client, app, .. } = self;
        let ticket = json!({ "ticket_type": "webhook_app_access", "webhook_app_slug": app.to_string() });
        let ticket: Value = client.post("/session/tickets", &ticket).await?;
        let (url, link) = (&client.url, ticket["url"].as_str().context("the portal gave no link")?);
        let (trigger, env_file) = (app.path("/trigger"), quoted(&env_file.to_string_lossy()));
        terminal::print(format!(
            r#"
Hookhaul is running.

  API       {url}
  API key   {key}
  AMQP      {amqp_url}
  Portal    {link}
            is the demo app as its customer sees it. Operators sign in with the key at {url}/portal

Send an event:

  curl {url}{trigger} -H {authorization} -H 'content-type: application/json' -d '{{"event_name":"invoice.paid","payload":{{"invoice":1042}}}}'

For `hookhaul send`, `follow`, `bench` and the rest, in another shell: . {env_file}
"#,
            authorization = quoted(&format!("authorization: Bearer {key}")),
        ))
    }

    /// The receiver answers 2xx only to what it has verified.
    pub async fn send_first_event(&self) -> anyhow::Result<()> {
        let Self { client, app, endpoint } = self;
        let event = json!({ "event_name": "demo.hello", "payload": { "message": "Hello from Hookhaul" } });
        let receipt: Value = client.post(&app.path("/trigger"), &event).await?;
        let id = receipt["event_id"].as_str().unwrap_or_default();
        let query = [("event_id", Some(id.to_owned())), ("endpoint_id", Some(endpoint.to_string()))];
        let attempted = async {
            loop {
                match client.list::<Delivery>(&app.path("/deliveries"), &query, 1).await?.data.pop() {
                    Some(delivery) if delivery.status == Status::Delivered => return Ok(()),
                    Some(delivery) if delivery.has_news() => bail!("{id} was not delivered: {}", delivery.outcome()),
                    _ => sleep(Duration::from_millis(50)).await,
                }
            }
        };
        timeout(LONGEST_WAIT, attempted).await.with_context(|| format!("{id} was not sent in time"))??;
        terminal::print(format!("The event {id} was delivered and verified."))
    }
}

/// As one word of a shell.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
