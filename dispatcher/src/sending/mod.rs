//! Sends one webhook to one endpoint, and knows nothing of leases or retries.
//!
//! ```text
//! webhook ─▶ render ─▶ authenticate ─▶ sign ─▶ sink ─▶ attempt
//!            the body   credentials     proof   the wire
//! ```
//!
//! An endpoint's option is a field of [`Recipient`], which [`Stages::new`] hands to the stage it concerns.

mod authenticate;
mod oauth2;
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
use tokio::time::{Instant, sleep};

use self::oauth2::{Grant, Token, Tokens};
use self::sign::{JwtForm, Subject};
pub use self::stages::{ParsedKeys, Recipient, Stages};
pub use self::webhook::{Purpose, Webhook};
use crate::sinks::{Message, Receipt, Sinks};

pub struct Sender {
    jwt_form: JwtForm,
    sinks: Sinks,
    tokens: Tokens,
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
        Ok(Self { sinks: Sinks::new(&settings, slots)?, jwt_form: JwtForm::new(&settings), tokens: Tokens::default() })
    }

    pub async fn send(&self, stages: &Stages, webhook: &Webhook, purpose: Purpose, timeout: Duration) -> Sent {
        let (now, started) = (Utc::now(), Instant::now());
        let subject = Subject { webhook, endpoint: stages.endpoint, purpose, now };
        let receipt = match &stages.authenticate.grant {
            None => self.send_once(stages, &subject, None, timeout).await,
            // Boxed so that the many attempts without a token stay small.
            Some(grant) => Box::pin(self.send_with_token(stages, grant, subject, started + timeout))
                .await
                .unwrap_or_else(|no_token| no_token),
        };
        Sent::new(receipt, stages.url.clone(), now, started)
    }

    /// Also drops the tokens that have ended. Never returns.
    pub async fn close_idle_connections(self: Arc<Self>) {
        let forgetting = async {
            loop {
                sleep(Duration::from_secs(60)).await;
                self.tokens.forget_ended();
            }
        };
        tokio::join!(self.sinks.close_idle_connections(), forgetting);
    }

    /// A token that was kept may have been revoked, so a 401 to one earns a second request with a new one.
    async fn send_with_token(
        &self,
        stages: &Stages,
        grant: &Grant,
        subject: Subject<'_>,
        deadline: Instant,
    ) -> Result<Receipt, Receipt> {
        let (started, mut refused) = (Instant::now(), None);
        loop {
            let token = self.tokens.get(&self.sinks, (stages.endpoint, grant), refused.as_ref(), deadline).await?;
            let subject = Subject { now: Utc::now(), ..subject };
            let receipt = self.send_once(stages, &subject, Some(&token), deadline - Instant::now()).await;
            let was_kept = refused.is_none() && token.fetched_at < started;
            if !was_kept || !matches!(receipt.verdict, Verdict::Answered { status: 401, .. }) {
                return Ok(token.strike_from(receipt));
            }
            refused = Some(token);
        }
    }

    async fn send_once(
        &self,
        stages: &Stages,
        subject: &Subject<'_>,
        token: Option<&Token>,
        timeout: Duration,
    ) -> Receipt {
        match self.compose(stages, subject, token) {
            Ok(message) => self.sinks.deliver(&stages.destination, &message, timeout).await,
            Err(error) => Receipt::unanswered(Verdict::Unreachable, "signing failed", &format!("{error:#}")),
        }
    }

    fn compose(&self, stages: &Stages, subject: &Subject, token: Option<&Token>) -> anyhow::Result<Message> {
        let mut draft = stages.render.draft(subject.webhook);
        stages.authenticate.apply(&mut draft, token);
        stages.sign.apply(&mut draft, subject, &self.jwt_form)?;
        Ok(Message { headers: draft.headers, body: draft.body.bytes.clone() })
    }
}

impl Sent {
    fn new(receipt: Receipt, url: String, started_at: Time, started: Instant) -> Self {
        let took = receipt.settled_at - started;
        let attempt = Attempt {
            started_at,
            url: Some(url),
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
