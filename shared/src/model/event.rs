//! What a publisher can say of an event beside its name and payload.

use chrono::{TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::Time;
use super::channel::check_channels;
use crate::error::{Error, Result};
use crate::input::{check_content, check_text};

const MOST_TAGS: usize = 10;
const FURTHEST_DAYS: i64 = 30;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EventOptions {
    pub channels: Vec<String>,
    pub tags: Vec<String>,
    pub ordering_key: Option<String>,
    /// A time that has passed means now.
    pub deliver_at: Option<Time>,
    /// Set if the payload is a body of any kind, which is sent as it is, and not JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_type: Option<String>,
    /// The publisher's span. A repeat of the event may come from another.
    #[serde(skip)]
    pub traceparent: Option<String>,
}

impl EventOptions {
    /// The name of an option that the release before would mishandle.
    pub fn first_new_option(&self) -> Option<&'static str> {
        self.deliver_at.map(|_| "deliver_at").or(self.content_type.as_ref().map(|_| "body"))
    }

    /// Checks them together with the payload or the body that they go with.
    pub fn check(&self, content: &[u8], most_bytes: usize) -> Result<()> {
        check_content(content, self.content_type.is_none(), most_bytes)?;
        self.content_type.as_deref().map_or(Ok(()), check_content_type)?;
        check_channels("channels", &self.channels)?;
        if self.tags.len() > MOST_TAGS {
            return Err(Error::invalid("tags", format!("must hold {MOST_TAGS} at most")));
        }
        self.tags.iter().enumerate().try_for_each(|(index, tag)| check_text(&format!("tags[{index}]"), tag, 256))?;
        self.ordering_key.iter().try_for_each(|key| check_text("ordering_key", key, 256))?;
        // The minute is for a publisher whose clock is a little ahead.
        if self.deliver_at.is_some_and(|at| at > Utc::now() + TimeDelta::days(FURTHEST_DAYS) + TimeDelta::minutes(1)) {
            return Err(Error::invalid("deliver_at", format!("must be {FURTHEST_DAYS} days ahead at most")));
        }
        Ok(())
    }
}

fn check_content_type(text: &str) -> Result<()> {
    check_text("content_type", text, 255)?;
    let essence = text.split(';').next().unwrap_or_default().trim();
    let is_token = |part: &str| http::HeaderName::try_from(part).is_ok();
    let is_type = essence.split_once('/').is_some_and(|(kind, subtype)| is_token(kind) && is_token(subtype));
    if is_type && text.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic()) {
        return Ok(());
    }
    Err(Error::invalid("content_type", "must be a media type, such as `application/xml; charset=utf-8`"))
}
