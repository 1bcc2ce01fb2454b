//! Takes a draft through the later stages: credentials, signatures and the sink.

use std::time::Duration;

use chrono::Utc;
use hookhaul_shared::retry::Verdict;
use hookhaul_shared::settings::Settings;
use tokio::time::{Instant, sleep};

use super::authenticate::Authenticate;
use super::oauth2::{Grant, Token, Tokens};
use super::render::Draft;
use super::sent::Sent;
use super::sign::{JwtForm, Subject};
use super::stages::Stages;
use super::webhook::{Purpose, Webhook};
use crate::sinks::{Client, Label, Message, Receipt, Sink};

pub struct Courier {
    jwt_form: JwtForm,
    client: Client,
    tokens: Tokens,
}

/// Where a draft goes, which is its endpoint's own way unless a script chose another.
pub struct Route<'a> {
    pub stages: &'a Stages,
    pub url: &'a str,
    pub sink: &'a dyn Sink,
    /// None for a server that the credentials were not given for.
    pub authenticate: Option<&'a Authenticate>,
    pub timeout: Duration,
}

impl<'a> Route<'a> {
    pub fn of(stages: &'a Stages, timeout: Duration) -> Self {
        Self { stages, url: &stages.url, sink: &*stages.sink, authenticate: Some(&stages.authenticate), timeout }
    }
}

impl Courier {
    pub fn new(settings: &Settings, slots: usize) -> anyhow::Result<Self> {
        Ok(Self { client: Client::new(settings, slots)?, jwt_form: JwtForm::new(settings), tokens: Tokens::default() })
    }

    pub async fn carry(&self, route: &Route<'_>, draft: Draft<'_>, webhook: &Webhook, purpose: Purpose) -> Sent {
        let (now, started) = (Utc::now(), Instant::now());
        let subject = Subject { webhook, endpoint: route.stages.endpoint, purpose, now };
        let receipt = match route.authenticate.and_then(|authenticate| authenticate.grant.as_ref()) {
            None => self.send_once(route, draft, &subject, None, route.timeout).await,
            // Boxed so that the many attempts without a token stay small.
            Some(grant) => {
                Box::pin(self.send_with_token(route, draft, grant, subject)).await.unwrap_or_else(|no_token| no_token)
            }
        };
        Sent::new(receipt, Some(route.url.to_owned()), now, started)
    }

    /// Also drops the tokens that have ended. Never returns.
    pub async fn close_idle_connections(&self) {
        let forgetting = async {
            loop {
                sleep(Duration::from_secs(60)).await;
                self.tokens.forget_ended();
            }
        };
        tokio::join!(self.client.close_idle_connections(), forgetting);
    }

    /// A token that was kept may have been revoked, so a 401 to one earns a second request with a new one.
    async fn send_with_token(
        &self,
        route: &Route<'_>,
        draft: Draft<'_>,
        grant: &Grant,
        subject: Subject<'_>,
    ) -> Result<Receipt, Receipt> {
        let (started, mut refused) = (Instant::now(), None);
        let deadline = started + route.timeout;
        loop {
            let token = self.tokens.get(&self.client, (subject.endpoint, grant), refused.as_ref(), deadline).await?;
            let subject = Subject { now: Utc::now(), ..subject };
            let receipt = self.send_once(route, draft.clone(), &subject, Some(&token), deadline - Instant::now()).await;
            let was_kept = refused.is_none() && token.fetched_at < started;
            if !was_kept || !matches!(receipt.verdict, Verdict::Answered { status: 401, .. }) {
                return Ok(token.strike_from(receipt));
            }
            refused = Some(token);
        }
    }

    async fn send_once(
        &self,
        route: &Route<'_>,
        mut draft: Draft<'_>,
        subject: &Subject<'_>,
        token: Option<&Token>,
        timeout: Duration,
    ) -> Receipt {
        route.authenticate.into_iter().for_each(|authenticate| authenticate.apply(&mut draft, token));
        draft.overrides.drain(..).for_each(|(name, value)| draft.headers.set(name, value));
        if let Err(error) = route.stages.sign.apply(&mut draft, subject, &self.jwt_form) {
            return Receipt::unanswered(Verdict::Unreachable, "signing failed", &format!("{error:#}"));
        }
        let Subject { webhook, endpoint, purpose, .. } = *subject;
        let label = Label {
            endpoint,
            delivery: if let Purpose::Delivery(id) = purpose { Some(id) } else { None },
            event_id: &webhook.id,
            event_name: &webhook.name,
            ordering_key: webhook.ordering_key.as_deref(),
        };
        let message = Message { method: draft.method, headers: draft.headers, body: draft.body.bytes.clone() };
        route.sink.deliver(&self.client, &message, &label, timeout).await
    }
}
