//! What roles tell each other. A message holds no payload and no secret, and one that is repeated,
//! stale, early or lost does no harm.

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::model::{EndpointId, ProbeId, Time};

const VERSION: u32 = 1;

/// This endpoint has work, due from this time.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Ticket {
    pub endpoint: EndpointId,
    #[serde(with = "chrono::serde::ts_microseconds")]
    pub due_at: Time,
}

impl Ticket {
    /// For all of an endpoint's work, however old.
    pub fn for_all(endpoint: EndpointId) -> Self {
        Self { endpoint, due_at: Time::UNIX_EPOCH }
    }
}

/// Which part of a wait on the ladder a delay is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Leg {
    First,
    Later,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Message {
    version: u32,
    #[serde(default)]
    pub tickets: Vec<Ticket>,
    /// How long the scheduler should hold the tickets back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    delay_ms: Option<u64>,
    /// Set if the tickets may have longer to wait after that delay.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leg: Option<Leg>,
    /// A test attempt to make.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probe: Option<ProbeId>,
}

impl Message {
    pub fn of_tickets(tickets: Vec<Ticket>, delay: Option<Duration>) -> Self {
        Self {
            version: VERSION,
            tickets,
            delay_ms: delay.map(|delay| delay.as_millis() as u64),
            leg: None,
            probe: None,
        }
    }

    pub fn of_probe(probe: ProbeId) -> Self {
        Self { probe: Some(probe), ..Self::of_tickets(Vec::new(), None) }
    }

    pub fn delay(&self) -> Option<Duration> {
        self.delay_ms.map(Duration::from_millis)
    }

    pub fn on_leg(self, leg: Option<Leg>) -> Self {
        Self { leg, ..self }
    }

    pub fn encode(&self) -> Bytes {
        serde_json::to_vec(self).expect("a message is plain data").into()
    }

    /// What cannot be read is dropped, and the sweep finds its work.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let message = serde_json::from_slice::<Self>(bytes).ok().filter(|message| message.version == VERSION);
        if message.is_none() {
            tracing::warn!("dropped a message that is not a ticket of this release");
        }
        message
    }
}
