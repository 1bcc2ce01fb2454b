//! The second stage: the credentials that a receiver asks for, which are the endpoint's own headers and its OAuth2 token.

use std::collections::BTreeMap;

use http::HeaderValue;

use super::oauth2::{Grant, Token};
use super::render::Draft;
use crate::sinks::Name;

pub struct Authenticate {
    headers: Vec<(Name, HeaderValue)>,
    pub grant: Option<Box<Grant>>,
}

impl Authenticate {
    pub fn new(headers: BTreeMap<String, String>, grant: Option<Grant>) -> anyhow::Result<Self> {
        let parse = |(name, value): (String, String)| anyhow::Ok((Name::as_typed(name)?, value.try_into()?));
        Ok(Self { headers: headers.into_iter().map(parse).collect::<Result<_, _>>()?, grant: grant.map(Box::new) })
    }

    pub fn apply(&self, draft: &mut Draft, token: Option<&Token>) {
        for (name, value) in &self.headers {
            draft.headers.set(name.clone(), value.clone());
        }
        if let Some(token) = token {
            draft.headers.set(Name::ours("Authorization"), token.authorization.clone());
        }
    }
}
