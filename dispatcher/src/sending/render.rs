//! The first stage: what is sent. All that shapes the body belongs here, since later stages sign it.

use std::sync::LazyLock;

use hookhaul_shared::model::BodyFormat;
use http::HeaderValue;

use super::webhook::{Body, Webhook};
use crate::sinks::{Headers, Name};

pub(super) static USER_AGENT: LazyLock<HeaderValue> =
    LazyLock::new(|| format!("Hookhaul/{}", hookhaul_shared::VERSION).try_into().expect("a version is plain text"));

pub struct Render {
    format: BodyFormat,
}

/// A message on its way through the stages. Its body is final.
pub struct Draft<'a> {
    pub headers: Headers,
    pub body: &'a Body,
}

impl Render {
    pub fn new(format: BodyFormat) -> Self {
        Self { format }
    }

    pub fn draft<'a>(&self, webhook: &'a Webhook) -> Draft<'a> {
        let mut headers = Headers::new();
        headers.set(Name::ours("Content-Type"), HeaderValue::from_static("application/json"));
        headers.set(Name::ours("User-Agent"), USER_AGENT.clone());
        Draft { headers, body: webhook.body(self.format) }
    }
}
