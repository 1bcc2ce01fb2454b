//! A message's properties, each as the bytes that its publisher wrote.

use bytes::Bytes;

use super::error::Result;
use super::table::Table;
use super::wire::{Reader, Writer};

/// Those that are short strings, numbered by their place in a content header.
#[derive(Debug, Clone, Copy)]
pub enum Property {
    ContentType = 0,
    ContentEncoding = 1,
    CorrelationId = 5,
    ReplyTo = 6,
    Expiration = 7,
    MessageId = 8,
    Type = 10,
    UserId = 11,
    AppId = 12,
}

const COUNT: usize = 14;
const HEADERS: usize = 2;
const DELIVERY_MODE: usize = 3;
const PRIORITY: usize = 4;
const TIMESTAMP: usize = 9;
const PERSISTENT: &[u8] = &[2];

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Properties(Box<[Option<Bytes>; COUNT]>);

fn flag(place: usize) -> u16 {
    0x8000 >> place
}

impl Properties {
    pub fn get(&self, property: Property) -> Option<&[u8]> {
        self.0[property as usize].as_deref()
    }

    pub fn with(mut self, property: Property, value: impl Into<Bytes>) -> Self {
        self.0[property as usize] = Some(value.into());
        self
    }

    pub fn without(mut self, property: Property) -> Self {
        self.0[property as usize] = None;
        self
    }

    pub fn headers(&self) -> Table {
        Table(self.0[HEADERS].clone().unwrap_or_default())
    }

    pub fn with_headers(mut self, headers: Table) -> Self {
        self.0[HEADERS] = Some(headers.0);
        self
    }

    pub fn persistent(mut self) -> Self {
        self.0[DELIVERY_MODE] = Some(Bytes::from_static(PERSISTENT));
        self
    }

    /// How many bytes they take in a frame.
    pub fn size(&self) -> usize {
        self.write(Writer::default()).finish().map_or(usize::MAX, |bytes| bytes.len())
    }

    pub(super) fn read(bytes: &Bytes) -> Result<Self> {
        let (mut reader, mut properties) = (Reader(bytes), Self::default());
        let flags = reader.u16()?;
        for place in (0..COUNT).filter(|place| flags & flag(*place) != 0) {
            properties.0[place] = Some(bytes.slice_ref(match place {
                HEADERS => reader.long_string()?,
                DELIVERY_MODE | PRIORITY => reader.bytes(1)?,
                TIMESTAMP => reader.bytes(8)?,
                _ => reader.short_string()?,
            }));
        }
        Ok(properties)
    }

    pub(super) fn write(&self, writer: Writer) -> Writer {
        let present = self.0.iter().enumerate().filter_map(|(place, value)| Some((place, value.as_ref()?)));
        let flags = present.clone().map(|(place, _)| flag(place)).sum();
        present.fold(writer.u16(flags), |writer, (place, value)| match place {
            HEADERS => writer.long_string(value),
            DELIVERY_MODE | PRIORITY | TIMESTAMP => writer.bytes(value),
            _ => writer.short_string(value),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, ..crate::seeded!() })]

        #[test]
        fn any_bytes_are_refused_or_written_back_the_same(
            flags in any::<u16>(),
            rest in prop::collection::vec(prop_oneof![8 => Just(0), 4 => 0..4u8, 1 => any::<u8>()], 0..80),
        ) {
            let bytes = Bytes::from([&(flags & !3).to_be_bytes(), rest.as_slice()].concat());
            if let Ok(properties) = Properties::read(&bytes) {
                prop_assert!(bytes.starts_with(&properties.write(Writer::default()).finish().unwrap()));
            }
        }
    }
}
