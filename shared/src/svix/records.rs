//! What `hookhaul import svix` reads from Svix and sends to the server, and what it is told in return. Ids are Svix's.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::EventType;
use crate::model::{Metadata, Time};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Import {
    pub dry_run: bool,
    pub event_types: Vec<EventType>,
    pub apps: Vec<AppRecord>,
    pub history: Option<History>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AppRecord {
    pub id: String,
    /// It stands for the endpoints of operational webhooks, and has nothing but those.
    pub is_operational: bool,
    pub is_deleted: bool,
    pub uid: Option<String>,
    pub name: String,
    pub metadata: Metadata,
    pub throttle_rate: Option<i64>,
    pub created_at: Time,
    pub updated_at: Time,
    /// All of them. One that was imported before and is not here has been deleted.
    pub endpoints: Vec<EndpointRecord>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EndpointRecord {
    pub id: String,
    pub uid: Option<String>,
    pub url: String,
    pub description: String,
    pub disabled: bool,
    pub event_types: Option<Vec<String>>,
    pub channels: Vec<String>,
    pub metadata: Metadata,
    pub throttle_rate: Option<i64>,
    pub version: Option<u16>,
    /// None for a value that the source keeps to itself.
    pub headers: BTreeMap<String, Option<String>>,
    /// `whsec_` or `whsk_`, or `whpk_` if the source keeps the private half to itself. None if it cannot be read.
    pub key: Option<String>,
    /// Those in their overlap, oldest first. None if the source does not tell.
    pub old_keys: Option<Vec<OldKey>>,
    /// None if the source has no such thing, and then one that was set here stays.
    pub transformation: Option<TransformationRecord>,
    pub created_at: Time,
    pub updated_at: Time,
}

#[derive(Serialize, Deserialize)]
pub struct TransformationRecord {
    pub code: Option<String>,
    pub enabled: Option<bool>,
    pub variables: Option<BTreeMap<String, String>>,
}

#[derive(Serialize, Deserialize)]
pub struct OldKey {
    pub key: String,
    pub expires_at: Time,
}

#[derive(Serialize, Deserialize)]
pub struct History {
    pub app: String,
    pub messages: Vec<MessageRecord>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MessageRecord {
    pub id: String,
    pub uid: Option<String>,
    pub event_type: String,
    pub channels: Vec<String>,
    pub tags: Vec<String>,
    /// None once it has been expunged.
    pub payload: Option<String>,
    pub expires_at: Option<Time>,
    /// Oldest first.
    pub attempts: Vec<AttemptRecord>,
}

#[derive(Serialize, Deserialize)]
pub struct AttemptRecord {
    pub endpoint: String,
    pub url: String,
    /// 0 if there was no answer.
    pub status_code: i16,
    pub response: String,
    pub duration_ms: i64,
    pub manual: bool,
    pub at: Time,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    pub event_types: Changes,
    pub apps: Changes,
    pub endpoints: Changes,
    pub messages: Changes,
    pub losses: Vec<Loss>,
    /// History from before this is past `RETENTION`.
    pub kept_since: Time,
}

#[derive(Default, Clone, Copy, Serialize, Deserialize)]
pub struct Changes {
    pub made: u64,
    pub changed: u64,
    pub deleted: u64,
    pub unchanged: u64,
    pub left_out: u64,
}

/// Something that could not be carried over.
#[derive(Serialize, Deserialize)]
pub struct Loss {
    pub what: String,
    pub why: String,
}

impl Report {
    pub fn note(&mut self, what: impl ToString, why: impl ToString) {
        self.losses.push(Loss { what: what.to_string(), why: why.to_string() });
    }

    pub fn add(&mut self, other: Self) {
        self.event_types.add(other.event_types);
        self.apps.add(other.apps);
        self.endpoints.add(other.endpoints);
        self.messages.add(other.messages);
        self.losses.extend(other.losses);
    }
}

impl Changes {
    fn add(&mut self, other: Self) {
        self.made += other.made;
        self.changed += other.changed;
        self.deleted += other.deleted;
        self.unchanged += other.unchanged;
        self.left_out += other.left_out;
    }

    pub fn total(self) -> u64 {
        self.made + self.changed + self.deleted + self.unchanged + self.left_out
    }
}
