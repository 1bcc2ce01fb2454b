//! The second stage: the credentials that a receiver asks for, which are the endpoint's own headers.

use std::collections::BTreeMap;

use http::{HeaderName, HeaderValue};

use super::render::Draft;

pub struct Authenticate {
    headers: Vec<(HeaderName, HeaderValue)>,
}

impl Authenticate {
    pub fn new(headers: BTreeMap<String, String>) -> anyhow::Result<Self> {
        let parse = |(name, value): (String, String)| anyhow::Ok((name.try_into()?, value.try_into()?));
        Ok(Self { headers: headers.into_iter().map(parse).collect::<Result<_, _>>()? })
    }

    pub fn apply(&self, draft: &mut Draft) {
        for (name, value) in &self.headers {
            draft.headers.insert(name, value.clone());
        }
    }
}
