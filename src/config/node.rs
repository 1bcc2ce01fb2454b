//! A tree of YAML that keeps the order of its keys, and knows the line of everything in it.

use std::fmt;
use std::ops::Range;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::Spanned;

/// So that what an object is comes before what it holds.
const FIRST_KEYS: [&str; 8] = ["catalogs", "slug", "app_slug", "uid", "name", "event_name", "url", "description"];
const LAST_KEYS: [&str; 2] = ["events", "endpoints"];

#[derive(Debug, Clone)]
pub struct Node {
    /// Of its key, if it has one. 0 if it is not from the file.
    pub line: u64,
    /// Its bytes in the file.
    pub span: Range<usize>,
    /// In its list, as that was written.
    pub place: usize,
    /// Whether a fault has been taken out of it.
    pub is_cut: bool,
    pub data: Data,
}

#[derive(Debug, Clone)]
pub enum Data {
    Scalar(Value),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    pub fn get(&self, key: &str) -> Option<&Self> {
        let Data::Map(entries) = &self.data else { return None };
        entries.iter().find(|(known, _)| known == key).map(|(_, node)| node)
    }

    pub fn remove(&mut self, key: &str) -> Option<Self> {
        let Data::Map(entries) = &mut self.data else { return None };
        Some(entries.remove(entries.iter().position(|(known, _)| known == key)?).1)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        let Data::Scalar(value) = &self.get(key)?.data else { return None };
        value.as_str()
    }

    pub fn is_made_up(&self) -> bool {
        self.line == 0
    }

    /// For `[2].name`: 2, that item, and `.name`.
    pub fn item<'a>(&self, field: &'a str) -> Option<(usize, &Self, &'a str)> {
        let (Data::List(items), (index, rest)) = (&self.data, field.strip_prefix('[')?.split_once(']')?) else {
            return None;
        };
        let index: usize = index.parse().ok()?;
        Some((index, items.get(index)?, rest))
    }

    /// Of a field as the API names it, such as `subscriptions[0].event_name`, or of the nearest thing around it.
    pub fn line_of(&self, field: &str) -> u64 {
        let inner = match &self.data {
            Data::Scalar(_) => None,
            Data::List(_) => self.item(field).map(|(_, item, rest)| (item, rest)),
            // A key may hold dots itself.
            Data::Map(entries) => (entries.iter())
                .filter_map(|(key, node)| Some((node, field.strip_prefix(key.as_str())?)))
                .filter(|(_, rest)| rest.is_empty() || rest.starts_with(['.', '[']))
                .min_by_key(|(_, rest)| rest.len()),
        };
        inner.map_or(self.line, |(node, rest)| node.line_of(rest.trim_start_matches('.')))
    }
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        let data = match value {
            Value::Array(items) => Data::List(items.into_iter().map(Self::from).collect()),
            Value::Object(fields) => {
                let mut entries: Vec<_> = fields.into_iter().map(|(key, value)| (key, value.into())).collect();
                entries.sort_by_key(|(key, _)| {
                    let place = FIRST_KEYS.iter().position(|first| first == key);
                    (LAST_KEYS.contains(&key.as_str()), place.unwrap_or(usize::MAX))
                });
                Data::Map(entries)
            }
            scalar => Data::Scalar(scalar),
        };
        Self { line: 0, span: 0..0, place: 0, is_cut: false, data }
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.data {
            Data::Scalar(value) => value.serialize(serializer),
            Data::List(items) => serializer.collect_seq(items),
            Data::Map(entries) => serializer.collect_map(entries.iter().map(|(key, node)| (key, node))),
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value, defined, .. } = Spanned::deserialize(deserializer)?;
        let [start, length] =
            [defined.span().byte_offset(), defined.span().byte_len()].map(|bytes| bytes.unwrap_or(0) as usize);
        Ok(Self { line: defined.line(), span: start..start + length, place: 0, is_cut: false, data: value })
    }
}

impl<'de> Deserialize<'de> for Data {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Anything)
    }
}

struct Anything;

macro_rules! scalars {
    ($($visit:ident: $kind:ty),*) => {
        $(fn $visit<E>(self, value: $kind) -> Result<Data, E> {
            Ok(Data::Scalar(value.into()))
        })*
    };
}

impl<'de> Visitor<'de> for Anything {
    type Value = Data;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value that JSON can hold")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Data, E> {
        Ok(Data::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Data, A::Error> {
        let mut list = Vec::new();
        while let Some(item) = items.next_element::<Node>()? {
            list.push(Node { place: list.len(), ..item });
        }
        Ok(Data::List(list))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Data, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, node)) = map.next_entry::<Spanned<String>, Node>()? {
            entries.push((key.value, Node { line: key.defined.line(), ..node }));
        }
        Ok(Data::Map(entries))
    }
}
