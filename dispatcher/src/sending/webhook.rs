//! An event ready to be sent, shared by all its deliveries in one claim.

use std::sync::OnceLock;

use bytes::Bytes;
use chrono::SecondsFormat;
use hookhaul_shared::model::{DeliveryId, Time};
use hookhaul_shared::store::transitions::Content;
use sha2::{Digest, Sha256};

pub struct Webhook {
    pub(super) id: String,
    /// The one that it had in Svix.
    pub(super) imported_id: Option<String>,
    pub(super) name: String,
    pub(super) timestamp: String,
    /// Set if the payload is not JSON.
    pub(super) content_type: Option<String>,
    pub(super) ordering_key: Option<String>,
    pub traceparent: Option<String>,
    pub(super) envelope: Body,
    pub(super) raw: Body,
}

/// Why a webhook is being sent.
#[derive(Clone, Copy)]
pub enum Purpose {
    Delivery(DeliveryId),
    /// It stands for the deliveries of a batch.
    Batch,
    Test,
}

#[derive(Clone)]
pub(super) struct Body {
    pub bytes: Bytes,
    sha256: OnceLock<String>,
}

impl Webhook {
    pub fn new(id: String, name: &str, accepted_at: Time, payload: &[u8], content: Content) -> Self {
        let Content { content_type, ordering_key, traceparent, imported_id, .. } = content;
        let timestamp = accepted_at.to_rfc3339_opts(SecondsFormat::Millis, true);
        let head = format!(r#"{{"type":{},"timestamp":"{timestamp}","data":"#, serde_json::Value::from(name));
        let envelope = Bytes::from([head.as_bytes(), payload, b"}"].concat());
        let raw = Body::new(envelope.slice(head.len()..envelope.len() - 1));
        Self {
            id,
            imported_id,
            name: name.to_owned(),
            timestamp,
            content_type,
            ordering_key,
            traceparent,
            envelope: Body::new(envelope),
            raw,
        }
    }
}

impl Body {
    pub fn new(bytes: impl Into<Bytes>) -> Self {
        Self { bytes: bytes.into(), sha256: OnceLock::new() }
    }

    /// In hex. Worked out once, however many endpoints get this body.
    pub fn sha256(&self) -> &str {
        self.sha256.get_or_init(|| hex::encode(Sha256::digest(&self.bytes)))
    }
}
