//! Sends one webhook to one endpoint, and knows nothing of leases or retries.
//!
//! ```text
//! webhook ─▶ render ─▶ authenticate ─▶ sign ─▶ sink ─▶ attempt
//!            the body   credentials     proof   the wire
//! ```
//!
//! An endpoint's option is a field of [`Recipient`], which [`Stages::new`] hands to the stage it concerns.

mod authenticate;
mod render;
mod sign;
mod stages;
mod webhook;

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use hookhaul_shared::model::{Attempt, Time};
use hookhaul_shared::retry::Verdict;
use hookhaul_shared::settings::Settings;
use tokio::time::Instant;

use self::sign::{JwtForm, Subject};
pub use self::stages::{ParsedKeys, Recipient, Stages};
pub use self::webhook::{Purpose, Webhook};
use crate::sinks::{Message, Receipt, Sinks};

pub struct Sender {
    jwt_form: JwtForm,
    sinks: Sinks,
}

pub struct Sent {
    pub attempt: Attempt,
    pub verdict: Verdict,
    /// What kept it from being answered, in the words that analytics count by.
    pub failure: Option<&'static str>,
    pub took: Duration,
}

impl Sender {
    pub fn new(settings: Arc<Settings>, slots: usize) -> anyhow::Result<Self> {
        Ok(Self { sinks: Sinks::new(&settings, slots)?, jwt_form: JwtForm::new(&settings) })
    }

    pub async fn send(&self, stages: &Stages, webhook: &Webhook, purpose: Purpose, timeout: Duration) -> Sent {
        let (now, started) = (Utc::now(), Instant::now());
        let receipt = match self.compose(stages, &Subject { webhook, endpoint: stages.endpoint, purpose, now }) {
            Ok(message) => self.sinks.deliver(&stages.destination, &message, timeout).await,
            Err(error) => Receipt::unanswered(Verdict::Unreachable, "signing failed", &format!("{error:#}")),
        };
        Sent::new(receipt, now, started)
    }

    /// Never returns.
    pub async fn close_idle_connections(self: Arc<Self>) {
        self.sinks.close_idle_connections().await;
    }

    fn compose(&self, stages: &Stages, subject: &Subject) -> anyhow::Result<Message> {
        let mut draft = stages.render.draft(subject.webhook);
        stages.authenticate.apply(&mut draft);
        stages.sign.apply(&mut draft, subject, &self.jwt_form)?;
        Ok(Message { headers: draft.headers, body: draft.body.bytes.clone() })
    }
}

impl Sent {
    fn new(receipt: Receipt, started_at: Time, started: Instant) -> Self {
        let took = receipt.settled_at - started;
        let attempt = Attempt {
            started_at,
            url: None,
            response_time_ms: took.as_millis() as i32,
            http_status: match receipt.verdict {
                Verdict::Answered { status, .. } => Some(status.into()),
                Verdict::Unreachable | Verdict::Forbidden => None,
            },
            error: receipt.error,
            response_headers: receipt.headers,
            response_body: receipt.body,
        };
        Self { attempt, verdict: receipt.verdict, failure: receipt.failure, took }
    }
}
