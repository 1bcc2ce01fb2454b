//! What Svix's API answers. Its hosted and open-source servers name some fields differently.

use std::collections::BTreeMap;

use hookhaul_shared::model::{Metadata, Time};
use hookhaul_shared::svix;
use hookhaul_shared::svix::records::{AppRecord, AttemptRecord, EndpointRecord, MessageRecord};
use serde::Deserialize;
use serde_json::value::RawValue;

macro_rules! answers {
    ($($name:ident { $($field:ident: $kind:ty),* $(,)? })*) => {
        $(#[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        pub struct $name { $(pub $field: $kind,)* })*
    };
}

#[derive(Deserialize)]
pub struct Listed<T> {
    pub data: Vec<T>,
    pub iterator: Option<String>,
    pub done: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Headers {
    headers: BTreeMap<String, String>,
    sensitive: Vec<String>,
}

answers! {
    Key { key: String, }
    App {
        id: String, uid: Option<String>, name: String, metadata: Option<Metadata>,
        throttle_rate: Option<i64>, rate_limit: Option<i64>, created_at: Time, updated_at: Time,
    }
    Endpoint {
        id: String, uid: Option<String>, url: String, description: Option<String>, disabled: Option<bool>,
        event_types: Option<Vec<String>>, filter_types: Option<Vec<String>>, channels: Option<Vec<String>>,
        metadata: Option<Metadata>, throttle_rate: Option<i64>, rate_limit: Option<i64>, version: Option<u16>,
        created_at: Time, updated_at: Time,
    }
    EventType {
        name: String, description: String, group_name: Option<String>, archived: Option<bool>, deprecated: Option<bool>,
        schemas: Option<BTreeMap<String, Box<RawValue>>>, feature_flags: Option<Vec<String>>, feature_flag: Option<String>,
        created_at: Time, updated_at: Time,
    }
    Message {
        id: String, event_id: Option<String>, event_type: String, payload: Box<RawValue>,
        channels: Option<Vec<String>>, tags: Option<Vec<String>>, timestamp: Time,
    }
    Attempt {
        endpoint_id: String, url: String, response: String, response_status_code: i16,
        response_duration_ms: Option<i64>, trigger_type: u8, timestamp: Time,
    }
}

impl App {
    /// Without a list of endpoints, it has just been deleted.
    pub fn record(self, endpoints: Option<Vec<EndpointRecord>>) -> AppRecord {
        AppRecord {
            id: self.id,
            is_operational: false,
            is_deleted: endpoints.is_none(),
            uid: self.uid,
            name: self.name,
            metadata: self.metadata.unwrap_or_default(),
            throttle_rate: self.throttle_rate.or(self.rate_limit),
            created_at: self.created_at,
            updated_at: self.updated_at,
            endpoints: endpoints.unwrap_or_default(),
        }
    }
}

impl Endpoint {
    pub fn record(self, Key { key }: Key, Headers { headers, sensitive }: Headers) -> EndpointRecord {
        let shown = headers.into_iter().map(|(name, value)| (name, Some(value)));
        EndpointRecord {
            id: self.id,
            uid: self.uid,
            url: self.url,
            description: self.description.unwrap_or_default(),
            disabled: self.disabled == Some(true),
            event_types: self.event_types.or(self.filter_types),
            channels: self.channels.unwrap_or_default(),
            metadata: self.metadata.unwrap_or_default(),
            throttle_rate: self.throttle_rate.or(self.rate_limit),
            version: self.version.filter(|version| *version > 1),
            headers: shown.chain(sensitive.into_iter().map(|name| (name, None))).collect(),
            key: Some(key),
            old_keys: None,
            transformation: None,
            created_at: self.created_at,
            updated_at: self.updated_at,
        }
    }
}

impl EventType {
    pub fn record(self) -> svix::EventType {
        svix::EventType {
            name: self.name,
            description: self.description,
            group: self.group_name,
            archived: self.archived == Some(true),
            deprecated: self.deprecated == Some(true),
            schemas: self.schemas.unwrap_or_default(),
            feature_flags: self.feature_flags.unwrap_or_else(|| Vec::from_iter(self.feature_flag)),
            created_at: self.created_at,
            updated_at: self.updated_at,
        }
    }
}

impl Message {
    pub fn record(self, mut attempts: Vec<Attempt>) -> MessageRecord {
        attempts.sort_by_key(|attempt| attempt.timestamp);
        let is_expired = self.payload.get().split_whitespace().collect::<String>() == r#"{"expired":true}"#;
        MessageRecord {
            id: self.id,
            uid: self.event_id,
            event_type: self.event_type,
            channels: self.channels.unwrap_or_default(),
            tags: self.tags.unwrap_or_default(),
            payload: (!is_expired).then(|| self.payload.get().to_owned()),
            expires_at: None,
            attempts: attempts.into_iter().map(Attempt::record).collect(),
        }
    }
}

impl Attempt {
    fn record(self) -> AttemptRecord {
        AttemptRecord {
            endpoint: self.endpoint_id,
            url: self.url,
            status_code: self.response_status_code,
            response: self.response,
            duration_ms: self.response_duration_ms.unwrap_or(0),
            manual: self.trigger_type == 1,
            at: self.timestamp,
        }
    }
}
