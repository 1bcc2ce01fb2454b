//! What a publisher can say of an event beside its name and payload.

use chrono::{TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::Time;
use super::channel::check_channels;
use crate::error::{Error, Result};
use crate::input::check_text;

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
}

impl EventOptions {
    pub fn check(&self) -> Result<()> {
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
