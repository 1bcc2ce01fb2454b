//! Reading an endpoint of the type `poll`, which Svix calls a sink, with its poll token or an `admin` key.

use axum::Json;
use axum::extract::FromRequestParts;
use hookhaul_control::access::{Manage, Permit};
use hookhaul_control::polling::Poller;
use hookhaul_control::polling::stream::{self, Place, Wanted};
use hookhaul_control::svix::endpoints;
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::Moment;
use hookhaul_shared::model::endpoint::POLL_TOKEN_PREFIX;
use http::request::Parts;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::extract::{Path, Query};
use super::route::{Route, routes};
use super::wire::message::MessageOut;
use crate::extract::{Api, Input, bearer};

pub fn routes() -> Vec<Route> {
    routes! {
        "/app/{app}/poller/{endpoint}" => get poll_messages;
        "/app/{app}/poller/{endpoint}/consumer/{consumer}" => get poll_as_consumer;
        "/app/{app}/poller/{endpoint}/consumer/{consumer}/seek" => post move_consumer;
    }
}

struct TheSink(Poller);

impl FromRequestParts<Api> for TheSink {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self> {
        let (path, token) = (Path::from_request_parts(parts, api).await?, bearer(&parts.headers)?);
        if token.starts_with(POLL_TOKEN_PREFIX) {
            return endpoints::poller(api.0.clone(), path.get("app"), path.get("endpoint"), token).await.map(Self);
        }
        let app = path.open(&Permit::<Manage>::from_request_parts(parts, api).await?).await?;
        Poller::of(&app, hookhaul_control::endpoints::resolve(&app, path.get("endpoint")).await?).await.map(Self)
    }
}

#[derive(Deserialize)]
struct Reading {
    limit: Option<i64>,
    iterator: Option<String>,
    event_type: Option<String>,
    channel: Option<String>,
    after: Option<Moment>,
}

#[derive(Deserialize)]
struct Seek {
    after: Moment,
}

#[derive(Serialize)]
struct Polled {
    data: Vec<MessageOut>,
    iterator: String,
    done: bool,
}

impl Reading {
    fn place(&self) -> Result<Option<Place>> {
        let iterator = self.iterator.as_deref().filter(|iterator| !iterator.is_empty());
        iterator.map(str::parse).transpose().map_err(|problem| Error::invalid("query.iterator", problem))
    }

    async fn go_on(self, poller: &Poller, from: Place) -> Result<Json<Polled>> {
        let wanted = Wanted { limit: self.limit.unwrap_or(50), name: self.event_type, channel: self.channel };
        let stretch = stream::read(poller, from, &wanted).await?;
        let data = stretch.messages.into_iter().map(|(message, content)| MessageOut::new(message, Some(content)));
        Ok(Json(Polled {
            data: data.collect::<Result<_>>()?,
            iterator: stretch.next.to_string(),
            done: stretch.is_done,
        }))
    }
}

async fn poll_messages(TheSink(poller): TheSink, Query(reading): Query<Reading>) -> Result<Json<Polled>> {
    let mut from = reading.place()?.unwrap_or_default();
    from.since = reading.after.map_or(from.since, |after| after.0.max(from.since));
    reading.go_on(&poller, from).await
}

/// Giving an iterator says that all before it has been dealt with.
async fn poll_as_consumer(
    TheSink(poller): TheSink,
    path: Path,
    Query(reading): Query<Reading>,
) -> Result<Json<Polled>> {
    let from = match reading.place()? {
        Some(place) => stream::move_to(&poller, path.get("consumer"), place).await.map(|()| place)?,
        None => stream::place_of(&poller, path.get("consumer")).await?,
    };
    reading.go_on(&poller, from).await
}

async fn move_consumer(
    TheSink(poller): TheSink,
    path: Path,
    Input(Seek { after }): Input<Seek>,
) -> Result<Json<Value>> {
    let place = Place::at(after.0);
    stream::move_to(&poller, path.get("consumer"), place).await?;
    Ok(Json(json!({ "iterator": place.to_string() })))
}
