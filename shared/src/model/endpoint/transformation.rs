//! The customer's JavaScript, which reshapes each request. It is sealed whole, since people write tokens into code.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{MASK, NOTHING_STORED};
use crate::error::{Error, Result};
use crate::input::check_text;

const MOST_CODE_BYTES: usize = 64 << 10;
const MOST_VARIABLE_BYTES: usize = 16 << 10;

/// JavaScript that declares `handler(webhook)` and returns that object. The app must have `allow_transformations`.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Transformation {
    /// 64 KiB at most.
    #[schema(example = "function handler(webhook) { return webhook; }")]
    pub code: String,
    #[serde(default = "yes")]
    pub enabled: bool,
    /// The code reads them as `webhook.env`. 16 KiB at most, and masked for a caller who may not see secrets.
    #[serde(default)]
    pub variables: BTreeMap<String, String>,
}

fn yes() -> bool {
    true
}

impl Transformation {
    /// A masked variable keeps its value wherever the endpoint moves, since whoever may move it may also read that.
    pub(super) fn settle(&mut self, before: Option<&Self>) -> Result<()> {
        for (name, value) in self.variables.iter_mut().filter(|(_, value)| *value == MASK) {
            let stored = before.and_then(|before| before.variables.get(name));
            value.clone_from(stored.ok_or_else(|| Error::invalid(format!("variables.{name}"), NOTHING_STORED))?);
        }
        self.check()
    }

    pub fn check(&self) -> Result<()> {
        check_text("code", &self.code, MOST_CODE_BYTES)?;
        if self.variables.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > MOST_VARIABLE_BYTES {
            return Err(Error::invalid("variables", format!("must be {MOST_VARIABLE_BYTES} bytes at most")));
        }
        Ok(())
    }
}
