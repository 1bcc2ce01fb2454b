//! The first stage: what is sent. All that shapes the body belongs here, since later stages sign it.

use hookhaul_shared::model::BodyFormat;
use http::HeaderValue;

use super::webhook::{Body, Webhook};
use crate::sinks::{Headers, Name};

pub struct Render {
    format: BodyFormat,
    user_agent: HeaderValue,
}

/// A message on its way through the stages. Its body is final.
pub struct Draft<'a> {
    pub headers: Headers,
    pub body: &'a Body,
}

impl Render {
    pub fn new(format: BodyFormat, user_agent: HeaderValue) -> Self {
        Self { format, user_agent }
    }

    pub fn draft<'a>(&self, webhook: &'a Webhook) -> Draft<'a> {
        let mut headers = Headers::new();
        let own_type = webhook.content_type.as_deref().and_then(|own| own.try_into().ok());
        headers.set(Name::ours("Content-Type"), own_type.unwrap_or(HeaderValue::from_static("application/json")));
        headers.set(Name::ours("User-Agent"), self.user_agent.clone());
        Draft { headers, body: webhook.body(self.format) }
    }
}
