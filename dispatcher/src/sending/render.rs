//! The first stage: what is sent. All that shapes the body belongs here, since later stages sign it.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use hookhaul_shared::model::BodyFormat;
use hookhaul_shared::scripts::Reshaped;
use http::{HeaderValue, Method};
use serde_json::json;

use super::webhook::{Body, Webhook};
use crate::sinks::{Headers, Name};

const JSON: HeaderValue = HeaderValue::from_static("application/json");
const CLOUDEVENT: HeaderValue = HeaderValue::from_static("application/cloudevents+json");
const BATCH_OF_CLOUDEVENTS: HeaderValue = HeaderValue::from_static("application/cloudevents-batch+json");

pub struct Render {
    pub format: BodyFormat,
    pub user_agent: HeaderValue,
    pub app_slug: String,
}

/// A message on its way through the stages. Its body is final.
#[derive(Clone)]
pub struct Draft<'a> {
    pub method: Method,
    pub headers: Headers,
    /// A script's, which win over the endpoint's.
    pub overrides: Vec<(Name, HeaderValue)>,
    pub body: Cow<'a, Body>,
}

impl Render {
    pub fn draft<'a>(&self, webhook: &'a Webhook) -> Draft<'a> {
        let own_type = webhook.content_type.as_deref().and_then(|own| own.try_into().ok());
        match (self.format, own_type) {
            (BodyFormat::Cloudevents, _) => self.draft_of(CLOUDEVENT, Cow::Owned(Body::new(self.cloudevent(webhook)))),
            (BodyFormat::Envelope, None) => self.draft_of(JSON, Cow::Borrowed(&webhook.envelope)),
            (_, own_type) => self.draft_of(own_type.unwrap_or(JSON), Cow::Borrowed(&webhook.raw)),
        }
    }

    pub fn reshaped(&self, reshaped: &Reshaped) -> anyhow::Result<Draft<'static>> {
        let parse = |(name, value): (&String, &String)| anyhow::Ok((Name::as_typed(name.clone())?, value.try_into()?));
        Ok(Draft {
            method: reshaped.method.clone(),
            overrides: reshaped.headers.iter().map(parse).collect::<Result<_, _>>()?,
            ..self.draft_of(reshaped.content_type.as_str().try_into()?, Cow::Owned(Body::new(reshaped.body.clone())))
        })
    }

    /// An event as an item of a batch, where a body that is not JSON is a string.
    pub fn item(&self, webhook: &Webhook) -> Bytes {
        let (id, payload) = (&webhook.id, &webhook.raw.bytes);
        match (self.format, &webhook.content_type) {
            (BodyFormat::Cloudevents, _) => self.cloudevent(webhook),
            (BodyFormat::Raw, None) => payload.clone(),
            (BodyFormat::Raw, Some(_)) => as_string(payload),
            (BodyFormat::Envelope, None) => {
                [br#"{"id":""#, id.as_bytes(), b"\",", &webhook.envelope.bytes[1..]].concat().into()
            }
            (BodyFormat::Envelope, Some(own)) => {
                let head =
                    json!({ "id": id, "type": webhook.name, "timestamp": webhook.timestamp, "content_type": own });
                with_data(&head, webhook)
            }
        }
    }

    pub fn batch(&self, items: &[Bytes]) -> Draft<'static> {
        let items: Vec<&[u8]> = items.iter().map(|item| &item[..]).collect();
        let body = [b"[", &items.join(&b',')[..], b"]"].concat();
        self.draft_of(
            if self.format == BodyFormat::Cloudevents { BATCH_OF_CLOUDEVENTS } else { JSON },
            Cow::Owned(Body::new(body)),
        )
    }

    fn cloudevent(&self, webhook: &Webhook) -> Bytes {
        let head = json!({
            "specversion": "1.0",
            "id": webhook.id,
            "source": format!("/webhooks/apps/{}", self.app_slug),
            "type": webhook.name,
            "time": webhook.timestamp,
            "datacontenttype": webhook.content_type.as_deref().unwrap_or("application/json"),
        });
        with_data(&head, webhook)
    }

    fn draft_of<'a>(&self, content_type: HeaderValue, body: Cow<'a, Body>) -> Draft<'a> {
        let mut headers = Headers::new();
        headers.set(Name::ours("Content-Type"), content_type);
        headers.set(Name::ours("User-Agent"), self.user_agent.clone());
        Draft { method: Method::POST, headers, overrides: Vec::new(), body }
    }
}

pub fn as_string(text: &[u8]) -> Bytes {
    json!(String::from_utf8_lossy(text)).to_string().into()
}

/// The object with the payload added, as it was written. Bytes that are not text go as `data_base64`.
fn with_data(head: &serde_json::Value, webhook: &Webhook) -> Bytes {
    let (head, payload) = (head.to_string(), &webhook.raw.bytes);
    let (field, data) = match &webhook.content_type {
        None => (r#","data":"#, payload.clone()),
        Some(_) if str::from_utf8(payload).is_ok() => (r#","data":"#, as_string(payload)),
        Some(_) => (r#","data_base64":"#, as_string(STANDARD.encode(payload).as_bytes())),
    };
    [&head.as_bytes()[..head.len() - 1], field.as_bytes(), &data, b"}"].concat().into()
}
