//! The tokens that a dispatcher holds, one for each endpoint. They live here and not with the endpoint's stages,
//! which are made anew whenever anything in its app is edited.

mod grant;

use std::collections::HashMap;
use std::sync::Arc;

use hookhaul_shared::model::EndpointId;
use hookhaul_shared::model::endpoint::MASK;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

pub use self::grant::{Grant, Token};
use crate::sinks::{Client, Receipt};

const MOST_KEPT: usize = 20_000;

/// How the last fetch went. Its lock is held through a fetch, so there is one at a time.
type Latest = Arc<tokio::sync::Mutex<Option<Result<Token, Receipt>>>>;

#[derive(Default)]
pub struct Tokens(Mutex<HashMap<(EndpointId, [u8; 32]), Latest>>);

impl Tokens {
    /// `refused` is one that the receiver has just turned down.
    pub async fn get(
        &self,
        client: &Client,
        (endpoint, grant): (EndpointId, &Grant),
        refused: Option<&Token>,
        deadline: Instant,
    ) -> Result<Token, Receipt> {
        let (asked_at, latest) = (Instant::now(), self.latest(endpoint, grant));
        let mut latest =
            timeout_at(deadline, latest.lock()).await.map_err(|_| grant.failure("gave no answer in time"))?;
        let is_good = |token: &Token| {
            (asked_at < token.kept_until || asked_at <= token.fetched_at)
                && refused.is_none_or(|refused| refused.fetched_at != token.fetched_at)
        };
        match &*latest {
            Some(Ok(token)) if is_good(token) => Ok(token.clone()),
            // Those who waited for a fetch share its failure, or they would ask one after another.
            Some(Err(failure)) if asked_at <= failure.settled_at => Err(failure.clone()),
            _ => latest.insert(grant.fetch(client, deadline - Instant::now()).await).clone(),
        }
    }

    fn latest(&self, endpoint: EndpointId, grant: &Grant) -> Latest {
        let mut kept = self.0.lock();
        if kept.len() >= MOST_KEPT {
            kept.extract_if(|_, latest| !is_in_use(latest)).take(MOST_KEPT / 10).for_each(drop);
        }
        kept.entry((endpoint, grant.fingerprint)).or_default().clone()
    }

    pub fn forget_ended(&self) {
        let now = Instant::now();
        let is_valid = |latest: &Latest| {
            latest.try_lock().is_ok_and(|it| matches!(&*it, Some(Ok(token)) if now < token.kept_until))
        };
        self.0.lock().retain(|_, latest| is_in_use(latest) || is_valid(latest));
    }
}

fn is_in_use(latest: &Latest) -> bool {
    Arc::strong_count(latest) > 1
}

impl Token {
    /// A receiver may repeat the request's headers in its answer, which is kept and shown.
    pub fn strike_from(&self, mut receipt: Receipt) -> Receipt {
        let Some((_, token)) = self.authorization.to_str().ok().and_then(|value| value.split_once(' ')) else {
            return receipt;
        };
        for text in [&mut receipt.error, &mut receipt.headers, &mut receipt.body].into_iter().flatten() {
            // What is kept of an answer may end in the middle of it.
            let start = &token[..token.len().min(24)];
            if text.contains(start) {
                *text = text.replace(token, MASK);
                if let Some(cut_short) = text.rfind(start).filter(|at| token.starts_with(text[*at..].trim_end())) {
                    text.replace_range(cut_short.., MASK);
                }
            }
        }
        receipt
    }
}
