//! What a sink is given.

use bytes::Bytes;
use hookhaul_shared::model::{DeliveryId, EndpointId};
use http::{HeaderName, HeaderValue, Method};

pub struct Message {
    pub method: Method,
    pub headers: Headers,
    pub body: Bytes,
}

/// What a queue files a message under.
pub struct Label<'a> {
    pub endpoint: EndpointId,
    /// None for a test or a batch.
    pub delivery: Option<DeliveryId>,
    pub event_id: &'a str,
    pub event_name: &'a str,
    pub ordering_key: Option<&'a str>,
}

/// Headers in their order and spelling, on both of which some receivers depend.
#[derive(Clone)]
pub struct Headers(Vec<(Name, HeaderValue)>);

/// A valid name of a header, as it is spelt. Cheap to clone.
#[derive(Clone)]
pub struct Name {
    spelt: Bytes,
    is_ours: bool,
}

impl Name {
    pub const fn ours(name: &'static str) -> Self {
        Self { spelt: Bytes::from_static(name.as_bytes()), is_ours: true }
    }

    pub fn as_typed(name: String) -> anyhow::Result<Self> {
        HeaderName::try_from(&name)?;
        Ok(Self { spelt: name.into(), is_ours: false })
    }

    pub fn in_title_case(name: &HeaderName) -> Self {
        let mut name = name.as_str().as_bytes().to_vec();
        name.split_mut(|byte| *byte == b'-').filter_map(<[u8]>::first_mut).for_each(u8::make_ascii_uppercase);
        Self { spelt: name.into(), is_ours: true }
    }
}

impl Headers {
    pub fn new() -> Self {
        Self(Vec::with_capacity(8))
    }

    /// Replaces a header of that name, in whatever case.
    pub fn set(&mut self, name: Name, value: HeaderValue) {
        match self.0.iter_mut().find(|(known, _)| known.spelt.eq_ignore_ascii_case(&name.spelt)) {
            Some(header) => *header = (name, value),
            None => self.0.push((name, value)),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.0.iter().map(|(name, value)| (&*name.spelt, value.as_bytes()))
    }

    /// For a queue, where case matters: ours are in lower case, as the libraries that verify them look them up.
    pub fn for_queue(&self) -> Vec<(String, &[u8])> {
        let named = self.0.iter().map(|(Name { spelt, is_ours }, value)| {
            let name = String::from_utf8_lossy(spelt);
            (if *is_ours { name.to_ascii_lowercase() } else { name.into_owned() }, value.as_bytes())
        });
        named.filter(|(name, _)| name != "user-agent").collect()
    }
}
