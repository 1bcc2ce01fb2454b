//! Endpoints that fetch their events. A poll is a claim, and its acknowledgement a settlement, so limits, order and
//! history are those of any other delivery.

mod poller;
mod settling;
pub mod stream;

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::check_range;
use hookhaul_shared::model::{DeliveryId, Ending, EventId, Time};
use hookhaul_shared::store::transitions::{self, Ask, Claim, Claimant, Content, Delivery, LimitedAsk, Then};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep_until};
use utoipa::ToSchema;

pub use self::poller::Poller;

/// Of the payloads in one answer, unless its first is larger.
const MOST_BYTES: i64 = 1 << 20;
/// A pause this short is for another poll's claim, and is waited out even by a poll that does not wait.
const BRIEF: Duration = Duration::from_millis(50);
const CURSOR_PREFIX: &str = "cur_";

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Poll {
    /// The most events to take. By default 100.
    #[schema(minimum = 1, maximum = 1000)]
    pub limit: Option<i32>,
    /// How long to wait if there is none. By default 0.
    #[schema(minimum = 0, maximum = 60)]
    pub wait_seconds: Option<u64>,
    /// The cursor of the answer whose events have been dealt with.
    pub ack: Option<String>,
}

#[derive(Default, Serialize, ToSchema)]
pub struct PolledEvents {
    /// Oldest first.
    pub data: Vec<PolledEvent>,
    /// Null if there are no events.
    pub cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct PolledEvent {
    pub delivery_id: DeliveryId,
    pub event_id: EventId,
    pub event_name: String,
    #[schema(value_type = String, format = DateTime)]
    pub timestamp: Time,
    /// Null for an event that has a body in its place.
    #[schema(value_type = Value)]
    pub payload: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    /// In place of `body`, if that is not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_base64: Option<String>,
}

pub async fn poll(mut poller: Poller, Poll { limit, wait_seconds, ack }: Poll) -> Result<PolledEvents> {
    let limit = check_range("limit", limit.unwrap_or(100), 1..=1000)?;
    let deadline =
        Instant::now() + Duration::from_secs(check_range("wait_seconds", wait_seconds.unwrap_or(0), 0..=60)?);
    let mut acknowledged = ack.as_deref().map(str::trim).filter(|ack| !ack.is_empty()).map(token_of).transpose()?;
    let (mut bytes, mut watch) = (MOST_BYTES, None);
    loop {
        poller.settle(acknowledged.take()).await?;
        if !poller.is_active {
            return Err(Error::conflict(
                "the endpoint or its app is disabled; its events are held until it is active again",
            ));
        }
        let (claim, then) = poller.claim(limit, bytes).await?;
        let too_big = claim.too_big.get(&poller.endpoint).copied();
        if !claim.claimed.is_empty() {
            return poller.hand_out(claim).await;
        } else if !claim.stale.is_empty() {
            poller = poller.again().await?;
        } else if let Some(size) = too_big {
            bytes = size.into();
        } else if let Some(Then::After(pause)) = then
            && pause < BRIEF
        {
            sleep_until(Instant::now() + pause).await;
        } else if !matches!(then, Some(Then::AtOnce)) {
            if Instant::now() >= deadline {
                return Ok(PolledEvents::default());
            }
            let watch = match &mut watch {
                Some(watch) => watch,
                unset => unset.insert(poller.service.watcher.watch(poller.app, poller.endpoint)?),
            };
            tokio::select! {
                () = watch.until_news() => {}
                () = sleep_until(deadline) => return Ok(PolledEvents::default()),
                () = poller.service.intake.stop.cancelled() => return Ok(PolledEvents::default()),
            }
        }
    }
}

/// A cursor is the token of its claim.
fn token_of(cursor: &str) -> Result<i64> {
    let digits = cursor.strip_prefix(CURSOR_PREFIX).filter(|digits| digits.len() == 16);
    let token = digits.and_then(|digits| u64::from_str_radix(digits, 16).ok());
    token.map(u64::cast_signed).ok_or_else(|| Error::invalid("ack", "must be the `cursor` of an earlier answer"))
}

impl Poller {
    async fn claim(&self, slots: i32, bytes: i64) -> Result<(Claim, Option<Then>)> {
        let Self { endpoint, app, config_version, .. } = *self;
        let ask = Ask { endpoint, app, config_version, due_from: Time::UNIX_EPOCH, slots, bytes };
        let asks = [LimitedAsk { ask, limits: self.spec.limits, margin: Duration::ZERO, answers: &[] }];
        let claimant = Claimant::Poller { timeout: self.spec.policy.timeout() };
        let (claim, mut then) = transitions::claim_limited(&self.database.connection().await?, claimant, &asks).await?;
        Ok((claim, then.remove(&endpoint)))
    }

    async fn hand_out(&self, Claim { mut claimed, mut contents, .. }: Claim) -> Result<PolledEvents> {
        claimed.sort_unstable_by_key(|claimed| (claimed.due_at, claimed.delivery.id));
        let mut answer = PolledEvents::default();
        for claimed in claimed {
            match polled(&claimed.delivery, contents.remove(&claimed.delivery.id.event()).unwrap_or_default()) {
                Ok(event) => {
                    answer.cursor.get_or_insert_with(|| format!("{CURSOR_PREFIX}{:016x}", claimed.lease.token));
                    answer.data.push(event);
                }
                Err(ending) => self.end(claimed, ending).await?,
            }
        }
        Ok(answer)
    }
}

fn polled(delivery: &Delivery, mut content: Content) -> Result<PolledEvent, Ending> {
    let event_id = delivery.id.event();
    let (payload, body, body_base64) = match String::from_utf8(content.take_payload(event_id)?) {
        Ok(json) if content.content_type.is_none() => {
            (Some(RawValue::from_string(json).map_err(|_| Ending::payload_damaged())?), None, None)
        }
        Ok(text) => (None, Some(text), None),
        Err(bytes) => (None, None, Some(STANDARD.encode(bytes.as_bytes()))),
    };
    Ok(PolledEvent {
        delivery_id: delivery.id,
        event_id,
        event_name: delivery.event_name.clone(),
        timestamp: event_id.time(),
        payload,
        content_type: content.content_type,
        body,
        body_base64,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(hookhaul_shared::seeded!())]

        #[test]
        fn a_cursor_is_its_token_and_any_other_text_is_refused_by_name(token: i64, other in r"cur_([0-9a-f]{0,15}|[0-9a-f]{17}|[0-9a-f]{14}é)|\PC{0,20}") {
            prop_assert_eq!(token_of(&format!("{CURSOR_PREFIX}{token:016x}")).ok(), Some(token));
            prop_assert_eq!(token_of(&other).unwrap_err().field, Some("ack".to_owned()));
        }
    }
}
