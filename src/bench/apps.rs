//! The apps and endpoints that a run makes, and removes.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::options::{Load, Via};
use super::payload::EVENT_NAME;
use crate::client::{App, Client};
use crate::terminal;

const AT_ONCE: usize = 8;

pub struct Apps<'a> {
    client: &'a Client,
    via: Via,
    pub slugs: Vec<App>,
    /// How many of the first may exist.
    asked_for: AtomicUsize,
}

impl<'a> Apps<'a> {
    pub fn named(client: &'a Client, run: &str, load: &Load) -> anyhow::Result<Self> {
        let slugs = (0..load.apps).map(|number| format!("{run}-{number}").parse().map_err(anyhow::Error::msg));
        Ok(Self { client, via: load.via, slugs: slugs.collect::<Result<_, _>>()?, asked_for: AtomicUsize::new(0) })
    }

    /// On `stop` or a failure, requests under way get their answers, so that no app appears after its removal.
    pub async fn create(&self, load: &Load, receiver_url: &str, stop: &CancellationToken) -> anyhow::Result<()> {
        let bar = terminal::progress("Making endpoints", Some(u64::from(load.apps) * u64::from(load.endpoints)));
        let give_up = stop.child_token();
        let create = async |(number, app): (usize, &App)| {
            let give_up_on_failure = give_up.drop_guard_ref();
            self.asked_for.fetch_max(number + 1, Ordering::Relaxed);
            self.make_app(app, load).await.context("cannot make an app")?;
            for endpoint in (0..load.endpoints).take_while(|_| !give_up.is_cancelled()) {
                let made = self
                    .make_endpoint(app, format!("{receiver_url}{endpoint}"))
                    .await
                    .context("cannot make an endpoint")?;
                if (number, endpoint) == (0, 0) && self.via != Via::Svix {
                    self.test(app, &made).await?;
                }
                bar.inc(1);
            }
            give_up_on_failure.disarm();
            anyhow::Ok(())
        };
        let apps = self.slugs.iter().enumerate().take_while(|_| !give_up.is_cancelled());
        let made: Vec<_> = stream::iter(apps).map(create).buffer_unordered(AT_ONCE).collect().await;
        made.into_iter().collect()
    }

    async fn make_app(&self, app: &App, load: &Load) -> anyhow::Result<Value> {
        let (name, slug) = ("Benchmark", app.to_string());
        match self.via {
            Via::Svix => self.client.post("/api/v1/app", &json!({ "uid": slug, "name": name })).await,
            _ => {
                self.client
                    .post(
                        "/webhooks/apps",
                        &json!({ "app_slug": slug, "name": name, "signature_schemes": load.schemes }),
                    )
                    .await
            }
        }
    }

    async fn make_endpoint(&self, app: &App, url: String) -> anyhow::Result<Value> {
        let (list, fields) = match self.via {
            Via::Svix => ("endpoint", json!({ "url": url })),
            _ => ("endpoints", json!({ "url": url, "subscriptions": [{ "event_name": EVENT_NAME }] })),
        };
        self.client.post(&format!("{}/{list}", self.path_of(app)), &fields).await
    }

    fn path_of(&self, app: &App) -> String {
        if self.via == Via::Svix { format!("/api/v1/app/{app}") } else { app.path("") }
    }

    /// A receiver that cannot be reached or trusted would otherwise show only as a run that loses everything.
    async fn test(&self, app: &App, endpoint: &Value) -> anyhow::Result<()> {
        let text = |value: &Value| terminal::printable(value.as_str().unwrap_or_default());
        let path = app.path(format!("/endpoints/{}/test", text(&endpoint["id"])));
        let result: Value = self.client.post(&path, &json!({ "event_name": EVENT_NAME })).await?;
        let problem =
            result["error"].as_str().map_or_else(|| format!("status {}", result["status_code"]), terminal::printable);
        ensure!(result["success"] == true, "the installation cannot deliver to {}: {problem}", text(&endpoint["url"]));
        Ok(())
    }

    pub async fn remove(&self) -> anyhow::Result<()> {
        let made = &self.slugs[..self.asked_for.load(Ordering::Relaxed)];
        let bar = terminal::progress("Removing apps", Some(made.len() as u64));
        let remove = async |app: &App| self.client.delete(&self.path_of(app)).await.map(|()| bar.inc(1));
        stream::iter(made).map(remove).buffer_unordered(AT_ONCE).try_collect().await
    }
}
