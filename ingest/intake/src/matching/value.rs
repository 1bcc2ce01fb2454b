//! JSON as filters compare it. `serde_json::Value` would round 9007199254740993 and refuse 1e400 or half a
//! surrogate pair, all of which a payload may hold, and would take thirty times the memory of the text.
//!
//! A value is a byte with its kind and length, a longer length if need be, and its content. Equal values have
//! equal bytes: escapes are resolved, numbers have one spelling, and an object's members are sorted.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;

use serde::de::Visitor;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

const LONG: usize = 31;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Null,
    False,
    True,
    Number,
    String,
    Array,
    /// Keys and values in turn. Of a repeated key the last counts.
    Object,
}

const KINDS: [Kind; 7] = [Kind::Null, Kind::False, Kind::True, Kind::Number, Kind::String, Kind::Array, Kind::Object];

#[derive(Debug, Default)]
pub struct Encoded(Box<[u8]>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Value<'a> {
    pub kind: Kind,
    pub content: &'a [u8],
}

impl Encoded {
    /// The text's depth must have been checked.
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        let mut bytes = Vec::with_capacity(json.len());
        encode(json, &mut bytes)?;
        Ok(Self(bytes.into()))
    }

    pub fn value(&self) -> Value<'_> {
        values(&self.0).next().unwrap_or(Value { kind: Kind::Null, content: &[] })
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }
}

fn encode(json: &str, out: &mut Vec<u8>) -> serde_json::Result<()> {
    let start = out.len();
    let kind = match json.as_bytes().first() {
        Some(b'n') => Kind::Null,
        Some(b'f') => Kind::False,
        Some(b't') => Kind::True,
        Some(b'"') => {
            out.extend(serde_json::from_str::<Text>(json)?.0.bytes());
            Kind::String
        }
        Some(b'[') => {
            serde_json::from_str::<Vec<&RawValue>>(json)?.iter().try_for_each(|item| encode(item.get(), out))?;
            Kind::Array
        }
        Some(b'{') => {
            for (Text(key), value) in serde_json::from_str::<BTreeMap<Text, &RawValue>>(json)? {
                out.extend(header(Kind::String, key.len()).chain(key.bytes()));
                encode(value.get(), out)?;
            }
            Kind::Object
        }
        _ => {
            spell(json, out);
            Kind::Number
        }
    };
    out.splice(start..start, header(kind, out.len() - start));
    Ok(())
}

fn header(kind: Kind, length: usize) -> impl Iterator<Item = u8> {
    let long_length = (length as u32).to_le_bytes().into_iter().take(if length < LONG { 0 } else { 4 });
    std::iter::once((kind as u8) << 5 | length.min(LONG) as u8).chain(long_length)
}

fn values(mut bytes: &[u8]) -> impl Iterator<Item = Value<'_>> {
    std::iter::from_fn(move || {
        let first = usize::from(*bytes.split_off_first()?);
        let length = match first & LONG {
            LONG => u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?) as usize,
            short => short,
        };
        Some(Value { kind: *KINDS.get(first >> 5)?, content: bytes.split_off(..length)? })
    })
}

impl<'a> Value<'a> {
    pub fn items(self) -> impl Iterator<Item = Self> {
        values(if self.kind == Kind::Array { self.content } else { &[] })
    }

    pub fn members(self) -> impl Iterator<Item = (&'a [u8], Self)> {
        let mut parts = values(if self.kind == Kind::Object { self.content } else { &[] });
        std::iter::from_fn(move || Some((parts.next()?.content, parts.next()?)))
    }

    pub fn at(self, dotted_path: &[u8]) -> Option<Self> {
        let mut steps = dotted_path.split(|byte| *byte == b'.');
        steps.try_fold(self, |value, step| value.members().find(|(key, _)| *key == step).map(|(_, value)| value))
    }

    /// Only two numbers or two strings have an order.
    pub fn compare(self, other: Self) -> Option<Ordering> {
        match (self.kind, other.kind) {
            (Kind::String, Kind::String) => Some(self.content.cmp(other.content)),
            (Kind::Number, Kind::Number) => {
                let ((sign, size), (their_sign, their_size)) = (magnitude(self.content)?, magnitude(other.content)?);
                Some(sign.cmp(&their_sign).then(if sign < 0 { their_size.cmp(&size) } else { size.cmp(&their_size) }))
            }
            _ => None,
        }
    }
}

/// Writes a number as its sign, its digits with no zero at either end, and a power of ten unless that is 0.
/// Zero is written as nothing.
fn spell(number: &str, out: &mut Vec<u8>) {
    let (sign, number) = number.strip_prefix('-').map_or(("", number), |unsigned| ("-", unsigned));
    let (mantissa, power) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let power = power.parse().unwrap_or(if power.starts_with('-') { i128::MIN } else { i128::MAX });
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let written = [whole, fraction].concat();
    let (zeros, digits) = (written.len() - written.trim_end_matches('0').len(), written.trim_matches('0'));
    if !digits.is_empty() {
        out.extend(sign.bytes().chain(digits.bytes()));
        let power = power.saturating_add(zeros as i128 - fraction.len() as i128);
        if power != 0 {
            out.extend(format!("e{power}").bytes());
        }
    }
}

/// The sign, and what orders two numbers of one sign: the place of the first digit, then the digits.
fn magnitude(spelt: &[u8]) -> Option<(i8, (i128, &str))> {
    let spelt = std::str::from_utf8(spelt).ok()?;
    let (sign, unsigned) = spelt.strip_prefix('-').map_or((i8::from(!spelt.is_empty()), spelt), |rest| (-1, rest));
    let (digits, power) = unsigned.split_once('e').unwrap_or((unsigned, "0"));
    Some((sign, (power.parse::<i128>().ok()?.saturating_add(digits.len() as i128), digits)))
}

/// A string with its escapes resolved. Half a surrogate pair becomes the replacement character.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Text<'a>(pub Cow<'a, str>);

impl<'de> Deserialize<'de> for Text<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Lossy;

        impl<'de> Visitor<'de> for Lossy {
            type Value = Text<'de>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("a string")
            }

            fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Text<'de>, E> {
                Ok(Text(String::from_utf8_lossy(bytes)))
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Text<'de>, E> {
                Ok(Text(String::from_utf8_lossy(bytes).into_owned().into()))
            }
        }

        deserializer.deserialize_bytes(Lossy)
    }
}
