//! Ids that sort by time: 48 bits of milliseconds, a 56-bit counter with a random start, and 24 zero
//! bits. A delivery's id is its event's with the endpoint's number in those last bits, so an event
//! can have only one delivery to an endpoint, and its deliveries need no index to be found.

use std::fmt;
use std::str::FromStr;

use chrono::Utc;
use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use uuid::Uuid;

use super::Time;
use super::ksuid::Ksuid;

/// An endpoint's place among all that its app has ever had, from 1.
pub type EndpointNumber = i32;

const NUMBER_BITS: u32 = 24;
const NUMBER_MASK: u128 = (1 << NUMBER_BITS) - 1;
const TIME_SHIFT: u32 = 80;
const LAST_MILLISECOND: i64 = (1 << 48) - 1;

#[derive(Debug, thiserror::Error)]
#[error("expected an id that starts with `{0}`")]
pub struct IdError(&'static str);

fn first_of_millisecond(time: Time) -> u128 {
    (time.timestamp_millis().clamp(0, LAST_MILLISECOND) as u128) << TIME_SHIFT
}

/// Each id is greater than the last that this process made, even if the clock steps back.
fn mint() -> u128 {
    static LAST: Mutex<u128> = Mutex::new(0);
    let millisecond = first_of_millisecond(Utc::now());
    let mut last = LAST.lock();
    *last = if millisecond > *last {
        // The counter's top bit starts clear, so that it has room to count.
        let random_start = u128::from(Uuid::new_v4().as_u64_pair().1 & ((1 << 55) - 1));
        millisecond | random_start << NUMBER_BITS
    } else {
        *last + (1 << NUMBER_BITS)
    };
    *last
}

/// An id that Svix's API shows has a second prefix, for the form that it has there. Either form is read.
macro_rules! id {
    ($name:ident, $prefix:literal $(, $svix_prefix:literal)?) => {
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, utoipa::ToSchema)]
        #[schema(value_type = String)]
        pub struct $name(u128);

        impl $name {
            pub const MIN: Self = Self(0);
            pub const MAX: Self = Self(u128::MAX);

            pub fn mint() -> Self {
                Self(mint())
            }

            /// No id made at or after `time` is smaller.
            pub fn first_at(time: Time) -> Self {
                Self(first_of_millisecond(time))
            }

            /// No id made at or before `time` is greater.
            pub fn last_at(time: Time) -> Self {
                Self(first_of_millisecond(time) | ((1 << TIME_SHIFT) - 1))
            }

            pub fn time(self) -> Time {
                Time::from_timestamp_millis((self.0 >> TIME_SHIFT) as i64).unwrap_or_default()
            }

            $(pub fn for_svix(self) -> String {
                Ksuid { id: self.0, rest: 0 }.written($svix_prefix)
            })?
        }

        impl From<Uuid> for $name {
            fn from(uuid: Uuid) -> Self {
                Self(uuid.as_u128())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str($prefix)?;
                formatter.write_str(Uuid::from_u128(self.0).simple().encode_lower(&mut [0; 32]))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, formatter)
            }
        }

        impl FromStr for $name {
            type Err = IdError;

            fn from_str(text: &str) -> Result<Self, IdError> {
                $(if let Some(ksuid) = text.trim().strip_prefix($svix_prefix).and_then(Ksuid::read) {
                    return Ok(Self(ksuid.id));
                })?
                let uuid = text.trim().strip_prefix($prefix).and_then(|hex| Uuid::try_parse(hex).ok());
                uuid.map(|uuid| Self(uuid.as_u128())).ok_or(IdError($prefix))
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        crate::stored_as!($name, Uuid, |id| Uuid::from_u128(id.0), |uuid| $name(uuid.as_u128()));
    };
}

id!(AppId, "app_", "app_");
id!(AuditId, "aud_");
id!(BroadcastId, "bc_");
id!(CatalogId, "cat_");
id!(DeliveryId, "dlv_");
id!(EndpointId, "ep_", "ep_");
id!(EventId, "evt_", "msg_");
id!(KeyId, "key_");
id!(OutboxId, "out_");
id!(ProbeId, "test_");
id!(ReplayId, "rpl_", "qtask_");

impl EventId {
    pub fn delivery_to(self, endpoint: EndpointNumber) -> DeliveryId {
        DeliveryId(self.0 & !NUMBER_MASK | endpoint as u128 & NUMBER_MASK)
    }

    /// The first and last id that a delivery of this event can have.
    pub fn deliveries(self) -> (DeliveryId, DeliveryId) {
        (DeliveryId(self.0), DeliveryId(self.0 | NUMBER_MASK))
    }
}

impl DeliveryId {
    pub fn event(self) -> EventId {
        EventId(self.0 & !NUMBER_MASK)
    }

    pub fn endpoint_number(self) -> EndpointNumber {
        (self.0 & NUMBER_MASK) as EndpointNumber
    }
}

/// Only Svix's API names an attempt by an id.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct AttemptId {
    pub delivery: DeliveryId,
    pub number: i32,
}

const ATTEMPT_PREFIX: &str = "atmpt_";

impl fmt::Display for AttemptId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rest = (self.delivery.endpoint_number() as u64) << 32 | u64::from(self.number.unsigned_abs());
        formatter.write_str(&Ksuid { id: self.delivery.0, rest }.written(ATTEMPT_PREFIX))
    }
}

impl FromStr for AttemptId {
    type Err = IdError;

    fn from_str(text: &str) -> Result<Self, IdError> {
        let Ksuid { id, rest } =
            text.strip_prefix(ATTEMPT_PREFIX).and_then(Ksuid::read).ok_or(IdError(ATTEMPT_PREFIX))?;
        Ok(Self { delivery: EventId(id).delivery_to((rest >> 32) as EndpointNumber), number: rest as i32 & i32::MAX })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_and_their_text_sort_in_the_order_they_were_made() {
        let before = Utc::now();
        let ids: Vec<EventId> = (0..10_000).map(|_| EventId::mint()).collect();
        assert!(ids.is_sorted_by(|a, b| a < b && a.to_string() < b.to_string()));
        assert!(EventId::first_at(before) <= ids[0] && ids[9_999] <= EventId::last_at(Utc::now()));
    }

    #[test]
    fn a_delivery_knows_its_event_and_endpoint() {
        let event = EventId::mint();
        let delivery = event.delivery_to(0xff_ffff);
        assert_eq!((delivery.event(), delivery.endpoint_number()), (event, 0xff_ffff));
        assert_eq!(delivery, event.deliveries().1);
        assert!(delivery < EventId::mint().deliveries().0);
    }

    #[test]
    fn an_id_of_another_kind_is_refused() {
        let event = EventId::mint();
        assert_eq!(event.to_string().parse::<EventId>().unwrap(), event);
        assert!(event.to_string().parse::<DeliveryId>().is_err());
    }
}
