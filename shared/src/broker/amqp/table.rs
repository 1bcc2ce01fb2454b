//! Field tables, kept as the bytes they came as. Nothing here recurses, so any depth is harmless.

use bytes::Bytes;

use super::error::{Error, Result};
use super::wire::Reader;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Table(pub(super) Bytes);

/// A field's type, and its bytes without their length.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Value<'a> {
    kind: u8,
    bytes: &'a [u8],
}

/// Of the types whose bytes do not begin with their length. The letters are RabbitMQ's.
fn fixed_size(kind: u8) -> Option<usize> {
    match kind {
        b'V' => Some(0),
        b't' | b'b' | b'B' => Some(1),
        b's' | b'u' | b'U' => Some(2),
        b'I' | b'i' | b'f' => Some(4),
        b'D' => Some(5),
        b'l' | b'L' | b'd' | b'T' => Some(8),
        _ => None,
    }
}

impl<'a> Value<'a> {
    fn read(reader: &mut Reader<'a>) -> Result<Self> {
        let kind = reader.u8()?;
        let bytes = match (fixed_size(kind), kind) {
            (Some(size), _) => reader.bytes(size)?,
            (None, b'S' | b'x' | b'A' | b'F') => reader.long_string()?,
            (None, _) => return Err(Error::Malformed),
        };
        Ok(Self { kind, bytes })
    }

    pub fn size(self) -> usize {
        self.bytes.len()
    }

    /// A string or a byte array, if it is UTF-8.
    pub fn text(self) -> Option<&'a str> {
        str::from_utf8(self.bytes).ok().filter(|_| matches!(self.kind, b'S' | b'x'))
    }

    /// An integer of any width, or a timestamp's seconds.
    pub fn long(self) -> Option<i64> {
        let is_negative = match self.kind {
            b'B' | b'u' | b'i' => false,
            b'b' | b's' | b'U' | b'I' | b'l' | b'L' | b'T' => *self.bytes.first()? >= 0x80,
            _ => return None,
        };
        Some(self.bytes.iter().fold(-i64::from(is_negative), |number, byte| number << 8 | i64::from(*byte)))
    }

    pub fn is_list(self) -> bool {
        self.kind == b'A'
    }

    /// The items of an array.
    pub fn items(self) -> impl Iterator<Item = Value<'a>> {
        let mut reader = Reader(if self.kind == b'A' { self.bytes } else { &[] });
        std::iter::from_fn(move || Self::read(&mut reader).ok()).fuse()
    }

    /// A field of a nested table.
    pub fn get(self, name: &str) -> Option<Value<'a>> {
        find(if self.kind == b'F' { self.bytes } else { &[] }, name)
    }
}

fn fields(bytes: &[u8]) -> impl Iterator<Item = (&[u8], Value<'_>)> {
    let mut reader = Reader(bytes);
    std::iter::from_fn(move || Some((reader.short_string().ok()?, Value::read(&mut reader).ok()?))).fuse()
}

fn find<'a>(bytes: &'a [u8], name: &str) -> Option<Value<'a>> {
    fields(bytes).find_map(|(found, value)| (found == name.as_bytes()).then_some(value))
}

impl Table {
    /// Up to the first that cannot be read.
    pub fn fields(&self) -> impl Iterator<Item = (&[u8], Value<'_>)> {
        fields(&self.0)
    }

    pub fn get(&self, name: &str) -> Option<Value<'_>> {
        find(&self.0, name)
    }

    pub fn with_text(self, name: &'static str, text: &str) -> Self {
        self.with(name, b'S', text.as_bytes())
    }

    /// None if a name is too long.
    pub fn of_texts<'a>(fields: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> Option<Self> {
        fields
            .map(|(name, bytes)| (name.len() <= u8::MAX.into()).then_some((name, Value { kind: b'S', bytes })))
            .collect()
    }

    pub fn with_long(self, name: &'static str, number: i64) -> Self {
        self.with(name, b'l', &number.to_be_bytes())
    }

    pub(super) fn with_flag(self, name: &'static str) -> Self {
        self.with(name, b't', &[1])
    }

    pub(super) fn with_table(self, name: &'static str, table: &Table) -> Self {
        self.with(name, b'F', &table.0)
    }

    fn with(self, name: &'static str, kind: u8, bytes: &[u8]) -> Self {
        self.fields().chain([(name.as_bytes(), Value { kind, bytes })]).collect()
    }
}

/// For fields of other tables, whose names are known to be short enough.
impl<'a> FromIterator<(&'a [u8], Value<'a>)> for Table {
    fn from_iter<I: IntoIterator<Item = (&'a [u8], Value<'a>)>>(fields: I) -> Self {
        let mut table = Vec::new();
        for (name, Value { kind, bytes }) in fields {
            table.push(name.len() as u8);
            table.extend(name);
            table.push(kind);
            if fixed_size(kind).is_none() {
                table.extend((bytes.len() as u32).to_be_bytes());
            }
            table.extend(bytes);
        }
        Self(table.into())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Mostly type letters and small lengths, so that reading gets somewhere.
    fn likely_bytes() -> impl Strategy<Value = Vec<u8>> {
        let letter = prop::sample::select(b"VtbBsuIifDlLdTSxAF".as_slice());
        prop::collection::vec(prop_oneof![4 => Just(0), 2 => 0..8u8, 3 => letter, 1 => any::<u8>()], 0..80)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, ..crate::seeded!() })]

        #[test]
        fn any_bytes_are_read_as_far_as_they_go_and_written_back_the_same(bytes in likely_bytes()) {
            let table = Table(bytes.into());
            for (_, value) in table.fields() {
                let _ = (value.text(), value.long(), value.items().count(), value.get(""));
            }
            prop_assert!(table.0.starts_with(&table.fields().collect::<Table>().0));
            let longer = table.with_long("added", -7);
            prop_assert_eq!(longer.get("added").and_then(Value::long), Some(-7));
        }
    }
}
