//! What a parent and its child say to each other: frames of parts, each after its length.
//!
//! A request is a [`Program`], and then a [`Call`] and its payload for each event. Its reply is the processor time that
//! was used, and then a [`Returned`] and its body for as many of the events as there was time for.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::{Buf, Bytes};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::model::EndpointId;

/// What a script may use for one event.
pub const TIME: Duration = Duration::from_millis(50);
/// A child starts no further call once its reply is this large, and a parent puts no more payloads in a request.
pub const FULL_FRAME: usize = 1 << 20;
/// Of a `Returned`.
pub const MOST_HEAD_BYTES: usize = 24 << 10;

#[derive(Serialize, Deserialize)]
pub struct Program {
    /// No two endpoints share an engine, even for the same code.
    pub owner: EndpointId,
    pub code: String,
    /// As JSON.
    pub variables: String,
    pub url: String,
}

#[derive(Serialize, Deserialize)]
pub enum Call {
    /// Only compile it.
    Check,
    Event {
        name: String,
        is_json: bool,
        most_bytes: usize,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Returned {
    /// It cancelled the event, or passed its check.
    Nothing,
    /// The body is the payload as JSON, or as it is if it is a string.
    Webhook {
        method: String,
        url: String,
        headers: BTreeMap<String, String>,
        is_string: bool,
    },
    Failed(String),
    /// It failed by passing a limit, which is costly to find out.
    Overran(String),
}

pub fn out_of_time() -> String {
    format!("it used more than {} ms of processor time", TIME.as_millis())
}

#[derive(Default)]
pub struct Frame(Vec<u8>);

impl Frame {
    pub fn push(&mut self, part: &[u8]) {
        self.0.extend((part.len() as u32).to_be_bytes());
        self.0.extend(part);
    }

    pub fn push_json(&mut self, part: &impl Serialize) {
        self.push(&serde_json::to_vec(part).expect("a part is plain data"));
    }

    pub fn is_full(&self) -> bool {
        self.0.len() >= FULL_FRAME
    }

    /// With `first` as its first part.
    pub fn finish(self, first: &impl Serialize) -> Vec<u8> {
        let mut opening = Self::default();
        opening.push_json(first);
        [&((opening.0.len() + self.0.len()) as u32).to_be_bytes()[..], &opening.0, &self.0].concat()
    }
}

/// A frame as it was read, less its own length.
pub struct Parts(pub Bytes);

impl Parts {
    pub fn bytes(&mut self) -> Option<Bytes> {
        let length = self.0.try_get_u32().ok()? as usize;
        (length <= self.0.len()).then(|| self.0.split_to(length))
    }

    pub fn json<T: DeserializeOwned>(&mut self) -> Option<T> {
        serde_json::from_slice(&self.bytes()?).ok()
    }
}
