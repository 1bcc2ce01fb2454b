//! The second stage: the credentials that a receiver asks for, which are the endpoint's own headers.

use std::collections::BTreeMap;

use http::HeaderValue;

use super::render::Draft;
use crate::sinks::Name;

pub struct Authenticate {
    headers: Vec<(Name, HeaderValue)>,
}

impl Authenticate {
    pub fn new(headers: BTreeMap<String, String>) -> anyhow::Result<Self> {
        let parse = |(name, value): (String, String)| anyhow::Ok((Name::as_typed(name)?, value.try_into()?));
        Ok(Self { headers: headers.into_iter().map(parse).collect::<Result<_, _>>()? })
    }

    pub fn apply(&self, draft: &mut Draft) {
        for (name, value) in &self.headers {
            draft.headers.set(name.clone(), value.clone());
        }
    }
}
