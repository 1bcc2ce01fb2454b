//! An event ready to be sent, shared by all its deliveries in one claim.

use std::sync::OnceLock;

use bytes::Bytes;
use chrono::SecondsFormat;
use hookhaul_shared::model::{BodyFormat, DeliveryId, Time};
use hookhaul_shared::store::transitions::Content;
use sha2::{Digest, Sha256};

pub struct Webhook {
    pub(super) id: String,
    pub(super) name: String,
    /// Set if the payload is not JSON.
    pub(super) content_type: Option<String>,
    pub traceparent: Option<String>,
    envelope: Body,
    raw: Body,
}

/// Why a webhook is being sent.
#[derive(Clone, Copy)]
pub enum Purpose {
    Delivery(DeliveryId),
    Test,
}

pub(super) struct Body {
    pub bytes: Bytes,
    sha256: OnceLock<String>,
}

impl Webhook {
    pub fn new(id: String, name: &str, accepted_at: Time, payload: &[u8]) -> Self {
        let timestamp = accepted_at.to_rfc3339_opts(SecondsFormat::Millis, true);
        let head = format!(r#"{{"type":{},"timestamp":"{timestamp}","data":"#, serde_json::Value::from(name));
        let envelope = Bytes::from([head.as_bytes(), payload, b"}"].concat());
        let raw = envelope.slice(head.len()..envelope.len() - 1);
        Self { id, name: name.to_owned(), content_type: None, traceparent: None, envelope: Body::new(envelope), raw: Body::new(raw) }
    }

    pub fn of(self, Content { content_type, traceparent, .. }: Content) -> Self {
        Self { content_type, traceparent, ..self }
    }

    pub(super) fn body(&self, format: BodyFormat) -> &Body {
        match format {
            BodyFormat::Envelope if self.content_type.is_none() => &self.envelope,
            _ => &self.raw,
        }
    }
}

impl Body {
    fn new(bytes: Bytes) -> Self {
        Self { bytes, sha256: OnceLock::new() }
    }

    /// In hex. Worked out once, however many endpoints get this body.
    pub fn sha256(&self) -> &str {
        self.sha256.get_or_init(|| hex::encode(Sha256::digest(&self.bytes)))
    }
}
