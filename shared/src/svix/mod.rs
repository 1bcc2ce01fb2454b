//! What more than one part needs to stand in for Svix.

pub mod news;
pub mod records;
pub mod resending;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::keywords;
use crate::model::{BUILT_IN_APP, Time};

/// The slug of the built-in app that receives operational events under Svix's names. It is made when first needed.
pub const OPERATIONAL_APP: &str = "hookhaul-svix";

/// Of a row of `apps`.
pub const IS_A_CUSTOMER: &str = crate::concatcp!(" slug NOT IN ('", BUILT_IN_APP, "', '", OPERATIONAL_APP, "') ");

/// A repeat of a message gets the first answer whatever it holds, so its key has no fingerprint. In its place stands
/// how long the key is kept: the libraries' own, which they repeat within seconds, for minutes, and others for hours.
pub const KEPT_FOR_MINUTES: [u8; 32] = [1; 32];
pub const KEPT_FOR_HOURS: [u8; 32] = [2; 32];

/// The idempotency key under which an event's uid is held. No key of a header can start so.
pub fn key_of_uid(uid: &str) -> String {
    format!("\n{uid}")
}

keywords! {
    /// Where a delivery or an attempt stands. Svix numbers them in this order.
    Progress {
        Success = "success",
        Pending = "pending",
        Fail = "fail",
        Sending = "sending",
        Canceled = "canceled",
    }
}

keywords! {
    TaskKind {
        #[serde(rename = "endpoint.recover")]
        Recover = "endpoint.recover",
        #[serde(rename = "endpoint.replay")]
        ReplayMissing = "endpoint.replay",
        #[serde(rename = "endpoint.bulk-replay")]
        BulkReplay = "endpoint.bulk-replay",
        #[serde(rename = "application.purge_content")]
        Purge = "application.purge_content",
    }
}

impl TaskKind {
    /// What a task has to show, which is how many messages it dealt with.
    pub fn data(self, count: i64) -> serde_json::Value {
        serde_json::json!({ (if self == Self::Purge { "messagesPurged" } else { "messagesSent" }): count })
    }
}

/// An event of the catalog `svix`, with all that Svix says of one.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EventType {
    pub name: String,
    pub description: String,
    pub group: Option<String>,
    pub archived: bool,
    pub deprecated: bool,
    /// By version. The catalog's schema is version `1`.
    pub schemas: BTreeMap<String, Box<RawValue>>,
    /// With any, a customer sees it only through a link that has one of them.
    pub feature_flags: Vec<String>,
    pub created_at: Time,
    pub updated_at: Time,
}
