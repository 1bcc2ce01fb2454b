//! What a form or a query holds, as it was typed, so that it can be shown again beside an error.

use std::fmt::Display;
use std::str::FromStr;

use serde_json::value::RawValue;
use url::form_urlencoded;

use crate::error::{Error, Result};
use crate::input::{parse_json, required};

#[derive(Debug, Clone, Default)]
pub struct Fields(Vec<(String, String)>);

impl Fields {
    pub fn read(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).map(|(name, value)| (name.into(), value.trim().to_owned())).collect())
    }

    pub fn add(&mut self, name: &str, value: impl Display) {
        self.0.push((name.to_owned(), value.to_string()));
    }

    /// With this value in place of any that the field had.
    pub fn with(mut self, name: &str, value: Option<impl Display>) -> Self {
        self.0.retain(|(known, _)| known != name);
        value.into_iter().for_each(|value| self.add(name, value));
        self
    }

    pub fn without(self, name: &str) -> Self {
        self.with(name, None::<&str>)
    }

    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// Two repeated fields side by side, less the rows left blank.
    pub fn rows(&self, left: &str, right: &str) -> Vec<(&str, &str)> {
        self.all(left).zip(self.all(right)).filter(|row| *row != ("", "")).collect()
    }

    pub fn text(&self, name: &str) -> &str {
        self.all(name).next().unwrap_or_default()
    }

    pub fn has(&self, name: &str) -> bool {
        !self.text(name).is_empty()
    }

    pub fn optional<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        match self.text(name) {
            "" => Ok(None),
            text if text.contains('\0') => Err(Error::invalid(name, "must not contain a NUL character")),
            text => text.parse().map(Some).map_err(|problem| Error::invalid(name, problem)),
        }
    }

    pub fn required<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T> {
        required(name, self.optional(name)?)
    }

    pub fn number<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        self.optional(name).map_err(|_| Error::invalid(name, "must be a whole number"))
    }

    pub fn json(&self, name: &str) -> Result<Option<Box<RawValue>>> {
        optional_json(name, self.text(name))
    }

    /// As a query, less what is blank.
    pub fn query(&self) -> String {
        let filled = self.0.iter().filter(|(_, value)| !value.is_empty());
        form_urlencoded::Serializer::new(String::new()).extend_pairs(filled).finish()
    }
}

pub fn optional_json(name: &str, text: &str) -> Result<Option<Box<RawValue>>> {
    (!text.is_empty()).then(|| parse_json(name, text.as_bytes())).transpose()
}
