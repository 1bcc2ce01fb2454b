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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded!())]

        #[test]
        fn a_frame_reads_back_whole_and_one_cut_short_gives_only_whole_parts(
            first: String,
            parts in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..20), 0..6),
            cut: prop::sample::Index,
        ) {
            let mut frame = Frame::default();
            parts.iter().for_each(|part| frame.push(part));
            let whole = Parts(frame.finish(&first).into()).bytes().unwrap();
            let read = |bytes| {
                let mut read = Parts(bytes);
                Some((read.json::<String>()?, std::iter::from_fn(|| read.bytes().map(Vec::from)).collect::<Vec<_>>()))
            };
            if let Some((_, some)) = read(whole.slice(..cut.index(whole.len()))) {
                prop_assert!(parts.starts_with(&some) && some.len() < parts.len());
            }
            prop_assert_eq!(read(whole), Some((first, parts)));
        }

        #[test]
        fn any_bytes_give_no_more_than_they_hold(bytes in prop::collection::vec(prop_oneof![3 => Just(0), 2 => 0..9u8, 1 => any::<u8>()], 0..40)) {
            let mut parts = Parts(bytes.clone().into());
            prop_assert!(std::iter::from_fn(|| parts.bytes()).map(|part| 4 + part.len()).sum::<usize>() <= bytes.len());
        }
    }
}
