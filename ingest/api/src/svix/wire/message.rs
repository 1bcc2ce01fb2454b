use axum::extract::FromRequestParts;
use hookhaul_control::Content;
use hookhaul_control::access::OpenApp;
use hookhaul_control::svix::messages::{self, Message, MessageFilter};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::Moment;
use hookhaul_shared::model::Time;
use hookhaul_shared::svix::Progress;
use http::request::Parts;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};

use crate::svix::extract::Query;

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MessageOut {
    id: String,
    event_type: String,
    event_id: Option<String>,
    channels: Option<Vec<String>>,
    tags: Option<Vec<String>>,
    deliver_at: Option<Time>,
    timestamp: Time,
    payload: Box<RawValue>,
    #[serde(flatten)]
    pub standing: Option<Standing>,
}

/// Of a delivery or an attempt.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Standing {
    status: usize,
    status_text: Progress,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_attempt: Option<Time>,
}

/// What a read of history asks for.
pub struct Asked {
    pub filter: MessageFilter,
    pub progress: Option<Progress>,
    pub status_class: Option<i32>,
    pub endpoint: Option<String>,
    pub with_content: bool,
    pub with_message: bool,
    knows_canceled: bool,
}

#[derive(Deserialize)]
struct Parameters {
    after: Option<Moment>,
    before: Option<Moment>,
    channel: Option<String>,
    tag: Option<String>,
    status: Option<usize>,
    status_code_class: Option<i32>,
    endpoint_id: Option<String>,
    with_content: Option<bool>,
    with_msg: Option<bool>,
    expanded_statuses: Option<bool>,
}

impl<S: Sync> FromRequestParts<S> for Asked {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let Query(given) = Query::<Parameters>::from_request_parts(parts, state).await?;
        let Query(pairs) = Query::<Vec<(String, String)>>::from_request_parts(parts, state).await?;
        // Joined by commas, repeated, or with brackets.
        let lists = pairs.iter().filter(|(name, _)| name.split('[').next() == Some("event_types"));
        let names: Vec<String> = lists.flat_map(|(_, list)| list.split(',')).map(str::to_owned).collect();
        let Parameters { after, before, channel, tag, .. } = given;
        Ok(Self {
            filter: MessageFilter { after, before, names: Some(names).filter(|names| !names.is_empty()), channel, tag },
            progress: progress_of("query", given.status)?,
            status_class: checked_class("query", given.status_code_class)?,
            endpoint: given.endpoint_id,
            with_content: given.with_content != Some(false),
            with_message: given.with_msg == Some(true),
            knows_canceled: given.expanded_statuses == Some(true),
        })
    }
}

pub fn progress_of(field: &str, status: Option<usize>) -> Result<Option<Progress>> {
    let find =
        |status| Progress::ALL.get(status).copied().ok_or_else(|| Error::invalid(field, "a status is from 0 to 4"));
    status.map(find).transpose()
}

pub fn checked_class(field: &str, class: Option<i32>) -> Result<Option<i32>> {
    match class {
        None | Some(0 | 100 | 200 | 300 | 400 | 500) => Ok(class),
        _ => Err(Error::invalid(field, "a class of status codes is 0, 100, 200, 300, 400 or 500")),
    }
}

impl Asked {
    pub fn standing(&self, progress: Progress, next_attempt: Option<Time>) -> Standing {
        let progress =
            if progress == Progress::Canceled && !self.knows_canceled { Progress::Success } else { progress };
        Standing { status: progress as usize, status_text: progress, next_attempt }
    }

    pub async fn shown(&self, app: &OpenApp, message: Message) -> Result<MessageOut> {
        let content = if self.with_content { Some(messages::content(app, message.id).await?) } else { None };
        MessageOut::new(message, content)
    }
}

pub fn id_of(message: &Message) -> String {
    message.imported_id.clone().unwrap_or_else(|| message.id.for_svix())
}

impl MessageOut {
    pub fn sized(self) -> (Self, usize) {
        let bytes = self.payload.get().len();
        (self, bytes)
    }

    /// The libraries take only an object for a payload, so anything else is wrapped in one.
    pub fn new(message: Message, content: Option<Content>) -> Result<Self> {
        let payload = match content {
            None | Some(Content { payload_withheld: true, .. }) => to_raw_value(&json!({})),
            Some(Content { payload: Some(payload), .. }) if payload.get().starts_with('{') => Ok(payload),
            Some(Content { payload: Some(payload), .. }) => RawValue::from_string(format!(r#"{{"raw":{payload}}}"#)),
            Some(Content { body: Some(body), .. }) => to_raw_value(&json!({ "raw": body })),
            Some(_) => to_raw_value(&json!({ "expired": true })),
        };
        Ok(Self {
            id: id_of(&message),
            timestamp: message.id.time(),
            event_type: message.name,
            event_id: message.uid,
            channels: message.channels,
            tags: message.tags,
            deliver_at: message.deliver_at,
            payload: payload.map_err(Error::internal)?,
            standing: None,
        })
    }
}
