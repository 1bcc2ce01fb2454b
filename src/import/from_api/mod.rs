//! Svix's API, hosted or not. It hides old keys, Ed25519 private keys, and the values of headers that hold credentials.

mod wire;

use anyhow::Context;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use hookhaul_shared::model::Time;
use hookhaul_shared::svix::EventType;
use hookhaul_shared::svix::records::{AppRecord, EndpointRecord, MessageRecord, Report};
use hyper::{Method, StatusCode};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use url::Url;
use url::form_urlencoded::byte_serialize;

use self::wire::{App, Attempt, Endpoint, Headers, Key, Listed, Message};
use super::{Page, REQUESTS_AT_ONCE, Source, patience};
use crate::client::Client;
use crate::exit::Exit;

const LARGEST_PAGE: usize = 250;
/// Each may have a payload of megabytes.
const MESSAGES_AT_ONCE: usize = 10;

pub struct SvixApi(Client);

fn encoded(text: &str) -> String {
    byte_serialize(text.as_bytes()).collect()
}

impl SvixApi {
    pub fn new(url: &Url, token: &str) -> anyhow::Result<Self> {
        let mut client = Client::new(url, token)?;
        client.url = format!("{}/api/v1", client.url.trim_end_matches("/api/v1"));
        Ok(Self(client))
    }

    /// None if it is not there, as when it was deleted a moment ago.
    async fn get<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<Option<T>> {
        let answer = patience::send(&self.0, Method::GET, path, Bytes::new()).await?;
        if matches!(answer.status, StatusCode::NOT_FOUND | StatusCode::NOT_IMPLEMENTED) {
            return Ok(None);
        }
        let route = path.split('?').next().unwrap_or_default();
        answer.check().with_context(|| format!("Svix refused GET {route}"))?;
        let unknown =
            |_| Exit::BadInput.because(format!("the answer to GET {route} is not one of Svix's API; check --from-url"));
        answer.read().map(Some).map_err(unknown)
    }

    /// `path` ends with `?` or `&`.
    async fn page<T: DeserializeOwned>(
        &self,
        path: &str,
        limit: usize,
        iterator: Option<String>,
    ) -> anyhow::Result<Option<Page<T>>> {
        let from = iterator.map(|iterator| format!("&iterator={}", encoded(&iterator))).unwrap_or_default();
        let listed: Option<Listed<T>> = self.get(&format!("{path}limit={limit}{from}")).await?;
        Ok(listed.map(|Listed { data, iterator, done }| {
            let next = iterator.filter(|_| !done && !data.is_empty());
            (data, next)
        }))
    }

    async fn all<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<Option<Vec<T>>> {
        let (mut all, mut iterator) = (Vec::new(), None);
        while let Some((rows, next)) = self.page(path, LARGEST_PAGE, iterator).await? {
            all.extend(rows);
            if next.is_none() {
                return Ok(Some(all));
            }
            iterator = next;
        }
        Ok(None)
    }

    fn absent(&self) -> anyhow::Error {
        Exit::NotFound.because(format!("Svix's API is not at {}; check --from-url", self.0.url))
    }

    /// `list` is the path of their list.
    async fn endpoints(&self, list: &str) -> anyhow::Result<Option<Vec<EndpointRecord>>> {
        let Some(listed) = self.all::<Endpoint>(&format!("{list}?order=ascending&")).await? else { return Ok(None) };
        let mut records = Vec::new();
        for endpoint in listed {
            let path = format!("{list}/{}", encoded(&endpoint.id));
            let key: Option<Key> = self.get(&format!("{path}/secret")).await?;
            let headers: Option<Headers> = self.get(&format!("{path}/headers")).await?;
            let transformation = self.get(&format!("{path}/transformation")).await?;
            records.extend(
                key.map(|key| EndpointRecord { transformation, ..endpoint.record(key, headers.unwrap_or_default()) }),
            );
        }
        Ok(Some(records))
    }

    async fn app(&self, app: App) -> anyhow::Result<AppRecord> {
        let endpoints = self.endpoints(&format!("/app/{}/endpoint", encoded(&app.id))).await?;
        Ok(app.record(endpoints))
    }
}

impl Source for SvixApi {
    async fn event_types(&self) -> anyhow::Result<Vec<EventType>> {
        let all = self.all::<wire::EventType>("/event-type?include_archived=true&with_content=true&").await?;
        Ok(all.ok_or_else(|| self.absent())?.into_iter().map(wire::EventType::record).collect())
    }

    async fn apps(&self, after: Option<String>, report: &Mutex<Report>) -> anyhow::Result<Page<AppRecord>> {
        if after.is_none() {
            let why = "Svix's API does not show them; wait for the grace period of the last rotation to end, or import from its database";
            report.lock().note("old secrets that still sign, if there are any", why);
        }
        let (apps, next) = self.page::<App>("/app?order=ascending&", 50, after).await?.ok_or_else(|| self.absent())?;
        Ok((stream::iter(apps).map(|app| self.app(app)).buffered(REQUESTS_AT_ONCE).try_collect().await?, next))
    }

    async fn operational_app(&self) -> anyhow::Result<Option<AppRecord>> {
        let endpoints = self.endpoints("/operational-webhook/endpoint").await?.filter(|all| !all.is_empty());
        let id = "operational webhooks".to_owned();
        Ok(endpoints.map(|endpoints| AppRecord { id, is_operational: true, endpoints, ..AppRecord::default() }))
    }

    async fn messages(&self, app: &str, since: Time, before: Option<String>) -> anyhow::Result<Page<MessageRecord>> {
        let app = format!("/app/{}", encoded(app));
        let page = self.page::<Message>(&format!("{app}/msg?with_content=true&"), MESSAGES_AT_ONCE, before).await?;
        let ((messages, next), mut records) = (page.unwrap_or_default(), Vec::new());
        for message in messages {
            if message.timestamp < since {
                return Ok((records, None));
            }
            let attempts =
                self.all::<Attempt>(&format!("{app}/attempt/msg/{}?with_content=true&", encoded(&message.id))).await?;
            records.push(message.record(attempts.unwrap_or_default()));
        }
        Ok((records, next))
    }
}
