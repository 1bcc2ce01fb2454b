//! JSON as filters compare it. `serde_json::Value` would round 9007199254740993 and refuse 1e400 or
//! half a surrogate pair, all of which a payload may hold.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;

use serde::de::Visitor;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Exact {
    Null,
    Bool(bool),
    Number(Decimal),
    String(Text),
    Array(Vec<Exact>),
    /// Of a repeated key the last counts.
    Object(BTreeMap<Text, Exact>),
}

impl Exact {
    /// The text's depth must have been checked.
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        Ok(match json.as_bytes().first() {
            Some(b'n') => Self::Null,
            Some(b't') => Self::Bool(true),
            Some(b'f') => Self::Bool(false),
            Some(b'"') => Self::String(serde_json::from_str(json)?),
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(json)?;
                Self::Array(items.into_iter().map(|item| Self::parse(item.get())).collect::<Result<_, _>>()?)
            }
            Some(b'{') => {
                let members: BTreeMap<Text, &RawValue> = serde_json::from_str(json)?;
                let members = members.into_iter().map(|(key, value)| Ok((key, Self::parse(value.get())?)));
                Self::Object(members.collect::<serde_json::Result<_>>()?)
            }
            _ => Self::Number(Decimal::parse(json)),
        })
    }

    pub fn at(&self, path: &[Text]) -> Option<&Self> {
        path.iter().try_fold(self, |value, key| match value {
            Self::Object(members) => members.get(key),
            _ => None,
        })
    }

    /// Only two numbers or two strings have an order.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Number(ours), Self::Number(theirs)) => Some(ours.compare(theirs)),
            (Self::String(ours), Self::String(theirs)) => Some(ours.cmp(theirs)),
            _ => None,
        }
    }
}

/// A string with its escapes resolved. Half a surrogate pair becomes the replacement character.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Text(pub String);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Lossy;

        impl Visitor<'_> for Lossy {
            type Value = Text;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a string")
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Text, E> {
                Ok(Text(String::from_utf8_lossy(bytes).into_owned()))
            }
        }

        deserializer.deserialize_bytes(Lossy)
    }
}

/// `sign × 0.digits × 10^exponent`, with no zero at either end of the digits, so that equal numbers
/// are equal here however they were written, and no comparison has to multiply.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Decimal {
    sign: i8,
    exponent: i128,
    digits: String,
}

impl Decimal {
    fn parse(number: &str) -> Self {
        let (sign, number) = number.strip_prefix('-').map_or((1, number), |unsigned| (-1, unsigned));
        let (mantissa, power) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
        let power = power.parse().unwrap_or(if power.starts_with('-') { i128::MIN } else { i128::MAX });
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let written = [whole, fraction].concat();
        let significant = written.trim_start_matches('0');
        if significant.is_empty() {
            return Self { sign: 0, exponent: 0, digits: String::new() };
        }
        let exponent = power.saturating_add(significant.len() as i128 - fraction.len() as i128);
        Self { sign, exponent, digits: significant.trim_end_matches('0').to_owned() }
    }

    fn compare(&self, other: &Self) -> Ordering {
        let by_size = (self.exponent, &self.digits).cmp(&(other.exponent, &other.digits));
        self.sign.cmp(&other.sign).then(if self.sign < 0 { by_size.reverse() } else { by_size })
    }
}
