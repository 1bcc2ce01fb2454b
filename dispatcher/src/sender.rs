//! One signed request: the body, both signatures, and what came of it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use chrono::{SecondsFormat, Utc};
use hookhaul_shared::model::{Attempt, BodyFormat, DeliveryId, Time};
use hookhaul_shared::retry::Verdict;
use hookhaul_shared::settings::Settings;
use hookhaul_shared::signing::{Claims, TOKEN_LIFETIME};
use http::{HeaderMap, HeaderName};
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use crate::outbound::{Client, Failure};
use crate::target::Target;

/// An event ready to be sent, shared by all its deliveries in one claim.
pub struct Webhook {
    id: String,
    name: String,
    envelope: Body,
    raw: Body,
}

struct Body {
    bytes: Bytes,
    hash: OnceLock<String>,
}

impl Webhook {
    pub fn new(id: String, name: &str, accepted_at: Time, payload: &[u8]) -> Self {
        let timestamp = accepted_at.to_rfc3339_opts(SecondsFormat::Millis, true);
        let head = format!(r#"{{"type":{},"timestamp":"{timestamp}","data":"#, serde_json::Value::from(name));
        let envelope = Bytes::from([head.as_bytes(), payload, b"}"].concat());
        let raw = envelope.slice(head.len()..envelope.len() - 1);
        let body = |bytes| Body { bytes, hash: OnceLock::new() };
        Self { id, name: name.to_owned(), envelope: body(envelope), raw: body(raw) }
    }

    fn body(&self, format: BodyFormat) -> &Body {
        match format {
            BodyFormat::Envelope => &self.envelope,
            BodyFormat::Raw => &self.raw,
        }
    }
}

/// Which request of a webhook this is.
#[derive(Clone, Copy)]
pub enum Occasion {
    Delivery(DeliveryId),
    Test,
}

pub struct Sent {
    pub attempt: Attempt,
    pub verdict: Verdict,
    /// What kept it from being answered, in the words that analytics count by.
    pub failure: Option<&'static str>,
    pub took: Duration,
}

pub struct Sender {
    settings: Arc<Settings>,
    pub client: Client,
}

impl Sender {
    pub fn new(settings: Arc<Settings>, slots: usize) -> anyhow::Result<Self> {
        Ok(Self { client: Client::new(&settings, slots)?, settings })
    }

    pub async fn send(&self, target: &Target, webhook: &Webhook, occasion: Occasion, timeout: Duration) -> Sent {
        let (started_at, started) = (Utc::now(), Instant::now());
        let headers = self.sign(target, webhook, occasion, started_at).map_err(Failure::unsigned);
        let body = &webhook.body(target.body_format).bytes;
        let answer = async { self.client.post(&target.destination, headers?, body, timeout).await }.await;

        let took = answer.as_ref().map_or_else(|_| started.elapsed(), |answer| answer.arrived_at - started);
        let mut attempt = Attempt {
            started_at,
            response_time_ms: took.as_millis() as i32,
            http_status: None,
            error: None,
            response_headers: None,
            response_body: None,
        };
        match answer {
            Ok(answer) => {
                let verdict = Verdict::Answered { status: answer.status, retry_after: answer.retry_after };
                attempt.http_status = Some(answer.status.into());
                attempt.error = answer.redirect.map(|location| format!("the redirect to {location} was not followed"));
                attempt.response_headers = Some(answer.headers);
                attempt.response_body = Some(answer.body);
                Sent { attempt, verdict, failure: None, took }
            }
            Err(failure) => {
                attempt.error = Some(failure.to_string());
                Sent { attempt, verdict: failure.verdict, failure: Some(failure.kind), took }
            }
        }
    }

    fn sign(&self, target: &Target, webhook: &Webhook, occasion: Occasion, now: Time) -> anyhow::Result<HeaderMap> {
        let body = webhook.body(target.body_format);
        let mut headers = target.headers.clone();
        if let Some(secrets) = &target.signers.secrets {
            let timestamp = now.timestamp().to_string();
            let signatures: Vec<String> =
                secrets.valid(now).map(|secret| secret.sign(&webhook.id, &timestamp, &body.bytes)).collect();
            headers.insert(const { HeaderName::from_static("webhook-id") }, webhook.id.as_str().try_into()?);
            headers.insert(const { HeaderName::from_static("webhook-timestamp") }, timestamp.try_into()?);
            headers.insert(const { HeaderName::from_static("webhook-signature") }, signatures.join(" ").try_into()?);
        }
        if let Some(key_pairs) = &target.signers.key_pairs {
            let token = key_pairs.current(now).sign(&Claims {
                iss: &self.settings.jwt_issuer,
                aud: &self.settings.jwt_audience,
                iat: now.timestamp(),
                exp: (now + TOKEN_LIFETIME).timestamp(),
                jti: &match occasion {
                    Occasion::Delivery(id) => id.to_string(),
                    Occasion::Test => webhook.id.clone(),
                },
                sub: &target.id.to_string(),
                event_name: &webhook.name,
                body_hash: body.hash.get_or_init(|| hex::encode(Sha256::digest(&body.bytes))),
                body_hash_alg: "sha256",
                synthetic: matches!(occasion, Occasion::Test),
            })?;
            headers.insert(&self.settings.jwt_header, token.try_into()?);
        }
        Ok(headers)
    }
}
