//! The first stage: what is sent. All that shapes the body belongs here, since later stages sign it.

use hookhaul_shared::model::BodyFormat;
use http::header::{CONTENT_TYPE, USER_AGENT};
use http::{HeaderMap, HeaderValue};

use super::webhook::{Body, Webhook};

pub struct Render {
    format: BodyFormat,
    user_agent: HeaderValue,
}

/// A message on its way through the stages. Its body is final.
pub struct Draft<'a> {
    pub headers: HeaderMap,
    pub body: &'a Body,
}

impl Render {
    pub fn new(format: BodyFormat) -> anyhow::Result<Self> {
        Ok(Self { format, user_agent: format!("Hookhaul/{}", hookhaul_shared::VERSION).try_into()? })
    }

    pub fn draft<'a>(&self, webhook: &'a Webhook) -> Draft<'a> {
        let mut headers = HeaderMap::with_capacity(8);
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(USER_AGENT, self.user_agent.clone());
        Draft { headers, body: webhook.body(self.format) }
    }
}
