//! What a sink is given.

use bytes::Bytes;
use http::{HeaderName, HeaderValue};

pub struct Message {
    pub headers: Headers,
    pub body: Bytes,
}

/// Headers in their order and spelling, on both of which some receivers depend.
pub struct Headers(Vec<(Name, HeaderValue)>);

/// A valid name of a header, as it is spelt. Cheap to clone.
#[derive(Clone)]
pub struct Name(Bytes);

impl Name {
    pub const fn ours(name: &'static str) -> Self {
        Self(Bytes::from_static(name.as_bytes()))
    }

    pub fn as_typed(name: String) -> anyhow::Result<Self> {
        HeaderName::try_from(&name)?;
        Ok(Self(name.into()))
    }

    pub fn in_title_case(name: &HeaderName) -> Self {
        let mut name = name.as_str().as_bytes().to_vec();
        name.split_mut(|byte| *byte == b'-').filter_map(<[u8]>::first_mut).for_each(u8::make_ascii_uppercase);
        Self(name.into())
    }
}

impl Headers {
    pub fn new() -> Self {
        Self(Vec::with_capacity(8))
    }

    /// Replaces a header of that name, in whatever case.
    pub fn set(&mut self, name: Name, value: HeaderValue) {
        match self.0.iter_mut().find(|(known, _)| known.0.eq_ignore_ascii_case(&name.0)) {
            Some(header) => *header = (name, value),
            None => self.0.push((name, value)),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.0.iter().map(|(name, value)| (&*name.0, value.as_bytes()))
    }
}
