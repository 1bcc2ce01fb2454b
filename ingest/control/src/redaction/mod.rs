//! What a caller is not shown of an app's events: the values at its `redact_paths`, and for support any payload.
//!
//! A receiver can repeat a value in any encoding, and in the answer to another event, and a transformation can put one
//! anywhere. No search would find them all, so the texts that either of them writes are withheld whole.

mod paths;

use std::collections::BTreeMap;
use std::sync::Arc;

use hookhaul_shared::model::path_steps;

use crate::access::{Administer, Caller, ViewPayloads};

pub const REDACTED: &str = "[redacted]";

/// Headers of an answer that a server writes by itself.
const HARMLESS_HEADERS: [&str; 5] = ["content-length", "content-type", "date", "retry-after", "server"];

#[derive(Clone)]
pub struct Redaction {
    paths: Arc<[Vec<String>]>,
    pub hides_payloads: bool,
    allows_scripts: bool,
}

impl Redaction {
    pub fn new(caller: &Caller, paths: &[String], allows_scripts: bool) -> Self {
        let paths = paths.iter().filter(|_| !caller.may::<Administer>()).map(|path| path_steps(path));
        Self { paths: paths.collect(), hides_payloads: !caller.may::<ViewPayloads>(), allows_scripts }
    }

    pub fn has_paths(&self) -> bool {
        !self.paths.is_empty()
    }

    /// Paths cannot be followed in a text that is not JSON, so none of it is shown. This is work for a worker.
    pub fn content(&self, text: String) -> String {
        if self.has_paths() { paths::redact(&text, &self.paths).unwrap_or_else(|| REDACTED.to_owned()) } else { text }
    }

    pub fn body(&self, body: Option<String>) -> Option<String> {
        body.filter(|_| !self.hides_payloads)
            .map(|body| if self.has_paths() && !body.is_empty() { REDACTED.to_owned() } else { body })
    }

    pub fn headers(&self, mut headers: BTreeMap<String, String>) -> BTreeMap<String, String> {
        let hidden =
            headers.iter_mut().filter(|(name, _)| self.has_paths() && !HARMLESS_HEADERS.contains(&name.as_str()));
        hidden.for_each(|(_, value)| REDACTED.clone_into(value));
        headers
    }

    /// Where an attempt went. `was_scripted` is None if that is no longer known.
    pub fn url(&self, url: &str, was_scripted: Option<bool>) -> String {
        let is_hidden = (self.has_paths() || self.hides_payloads) && was_scripted.unwrap_or(self.allows_scripts);
        if is_hidden { REDACTED } else { url }.to_owned()
    }

    /// An error starts with its kind, which is ours. The rest can quote a receiver or a script.
    pub fn error(&self, error: String) -> String {
        let kind = error.split(": ").next().unwrap_or_default();
        let is_hidden = self.has_paths() || self.hides_payloads && kind.contains("transformation");
        if !is_hidden {
            error
        } else if kind.starts_with("the redirect") {
            "the redirect was not followed".to_owned()
        } else {
            kind.to_owned()
        }
    }
}
