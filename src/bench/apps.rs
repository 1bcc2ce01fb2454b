//! The apps and endpoints that a run makes, and removes.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::options::Load;
use super::payload::EVENT_NAME;
use crate::client::{App, Client};
use crate::terminal;

const AT_ONCE: usize = 8;

pub struct Apps<'a> {
    client: &'a Client,
    pub slugs: Vec<App>,
    /// How many of the first may exist.
    asked_for: AtomicUsize,
}

impl<'a> Apps<'a> {
    pub fn named(client: &'a Client, run: &str, count: u32) -> anyhow::Result<Self> {
        let slugs = (0..count).map(|number| format!("{run}-{number}").parse().map_err(anyhow::Error::msg));
        Ok(Self { client, slugs: slugs.collect::<Result<_, _>>()?, asked_for: AtomicUsize::new(0) })
    }

    /// On `stop` or a failure, requests under way get their answers, so that no app appears after its removal.
    pub async fn create(&self, load: &Load, receiver_url: &str, stop: &CancellationToken) -> anyhow::Result<()> {
        let bar = terminal::progress("Making endpoints", Some(u64::from(load.apps) * u64::from(load.endpoints)));
        let give_up = stop.child_token();
        let create = async |(number, app): (usize, &App)| {
            let give_up_on_failure = give_up.drop_guard_ref();
            let fields = json!({ "app_slug": app.to_string(), "name": "Benchmark", "signature_schemes": load.schemes });
            self.asked_for.fetch_max(number + 1, Ordering::Relaxed);
            self.client.post::<Value>("/webhooks/apps", &fields).await.context("cannot make an app")?;
            for endpoint in (0..load.endpoints).take_while(|_| !give_up.is_cancelled()) {
                let (url, subscriptions) = (format!("{receiver_url}{endpoint}"), json!([{ "event_name": EVENT_NAME }]));
                let fields = json!({ "url": url, "subscriptions": subscriptions });
                let made =
                    self.client.post(&app.path("/endpoints"), &fields).await.context("cannot make an endpoint")?;
                if (number, endpoint) == (0, 0) {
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
        let remove = async |app: &App| self.client.delete(&app.path("")).await.map(|()| bar.inc(1));
        stream::iter(made).map(remove).buffer_unordered(AT_ONCE).try_collect().await
    }
}
