//! Asking a token server for a token. No message here repeats what it answered, which may hold a secret.

use std::ops::RangeInclusive;
use std::time::Duration;

use hookhaul_shared::advice::NO_TOKEN;
use hookhaul_shared::model::endpoint::{OAuth2, is_same_server, without_query};
use hookhaul_shared::retry::Verdict;
use hookhaul_shared::settings::Settings;
use http::{HeaderValue, Method};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use crate::sinks::http::Destination;
use crate::sinks::{Client, Headers, Message, Name, Options, Receipt};

/// For a token whose server does not say.
const USUAL_LIFE: Duration = Duration::from_hours(1);
const LONGEST_LIFE: Duration = Duration::from_hours(24);
const MARGIN: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(60);
/// Those of RFC 6749 and RFC 8707.
const ERROR_CODES: [&str; 7] = [
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
    "invalid_target",
];

pub struct Grant {
    /// Equal for grants that would be given the same token.
    pub(super) fingerprint: [u8; 32],
    server: Destination,
    shown_url: String,
    request: Message,
}

#[derive(Clone)]
pub struct Token {
    pub authorization: HeaderValue,
    pub fetched_at: Instant,
    /// Shortly before it ends.
    pub(super) kept_until: Instant,
}

impl Grant {
    /// The token server is shown the client certificate too, since a token may be bound to it.
    pub fn new(
        oauth2: &OAuth2,
        receiver_url: &str,
        of_receiver: &Options,
        settings: &Settings,
    ) -> anyhow::Result<Self> {
        let mut headers = Headers::new();
        headers.set(Name::ours("Content-Type"), HeaderValue::from_static("application/x-www-form-urlencoded"));
        headers.set(Name::ours("Accept"), HeaderValue::from_static("application/json"));
        headers.set(Name::ours("User-Agent"), settings.user_agent.clone());
        if let Some(login) = oauth2.authorization() {
            headers.set(Name::ours("Authorization"), login.try_into()?);
        }
        let is_receiver = is_same_server(receiver_url, &oauth2.token_url);
        let identity =
            of_receiver.identity.clone().map(|own| if is_receiver { own } else { own.keeping_usual_roots() });
        let of_identity = identity.as_ref().map(|identity| identity.fingerprint()).unwrap_or_default();
        let options = Options { app: of_receiver.app, identity, http2: false };
        Ok(Self {
            fingerprint: Sha256::new()
                .chain_update(serde_json::to_vec(oauth2)?)
                .chain_update(of_identity)
                .finalize()
                .into(),
            server: Destination::new(&oauth2.token_url, options, settings)?.needing_the_body(),
            shown_url: without_query(&oauth2.token_url).to_owned(),
            request: Message { method: Method::POST, headers, body: oauth2.form().into() },
        })
    }

    pub(super) async fn fetch(&self, client: &Client, timeout: Duration) -> Result<Token, Receipt> {
        let asked_at = Instant::now();
        let receipt = client.request(&self.server, &self.request, timeout).await;
        let Verdict::Answered { status, .. } = receipt.verdict else {
            let failure = self.failure(&format!("gave no answer: {}", receipt.error.unwrap_or_default()));
            return Err(Receipt { verdict: receipt.verdict, ..failure });
        };
        let body = receipt.body.unwrap_or_default();
        let answer: Value = serde_json::from_str(body.trim_start_matches('\u{feff}')).unwrap_or_default();
        if !(200..300).contains(&status) {
            let code = ERROR_CODES.iter().find(|code| answer["error"] == **code).map(|code| format!(" ({code})"));
            return Err(self.failure(&format!("answered {status}{}", code.unwrap_or_default())));
        }
        let token = answer["access_token"].as_str().map(str::trim).filter(|token| !token.is_empty());
        let authorization = token.and_then(|token| format!("Bearer {token}").try_into().ok()).ok_or_else(|| {
            self.failure(&format!("answered {status}, but not with JSON of 16 KiB at most that has an `access_token`"))
        })?;
        Ok(Token {
            authorization,
            fetched_at: Instant::now(),
            kept_until: asked_at + time_to_keep(&answer["expires_in"]),
        })
    }

    /// It has no status, so that it is retried whatever the token server answered, and never disables as a 410 does.
    pub(super) fn failure(&self, what: &str) -> Receipt {
        Receipt::unanswered(Verdict::Unreachable, NO_TOKEN, &format!("{} {what}", self.shown_url))
    }
}

/// Some servers give the seconds as text.
fn time_to_keep(expires_in: &Value) -> Duration {
    let seconds = expires_in.as_f64().or_else(|| expires_in.as_str()?.trim().parse().ok());
    let life = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let life = life.unwrap_or(USUAL_LIFE).min(LONGEST_LIFE);
    life - (life / 10).clamp(*MARGIN.start(), *MARGIN.end()).min(life / 2)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_token_is_kept_until_shortly_before_it_ends() {
        let lives = [json!(3600), json!("300"), json!(4), json!(0), json!(null), json!(-1), json!(1e15)];
        assert_eq!(lives.map(|life| time_to_keep(&life).as_secs()), [3540, 270, 3, 0, 3540, 3540, 86_340]);
    }
}
