//! What a form or a query holds, as it was typed, so that it can be shown again beside an error.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::str::FromStr;

use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use url::form_urlencoded;

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::{parse_json, required};

/// A hidden field with a digest of each other field as the form was first drawn.
pub const ORIGINAL: &str = "original";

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

    pub fn original(&self) -> String {
        if self.has(ORIGINAL) {
            return self.text(ORIGINAL).to_owned();
        }
        let names: BTreeSet<&str> = self.0.iter().map(|(name, _)| &name[..]).collect();
        names.into_iter().filter_map(|name| self.digest(name)).fold("form".to_owned(), |all, one| all + " " + &one)
    }

    /// Whether any of these differs from what the form was drawn with. In a form that makes something, all do.
    pub fn changed(&self, names: &[&str]) -> bool {
        let was = |name: &str| {
            self.text(ORIGINAL).split(' ').find(|one| one.split_once(':').is_some_and(|(of, _)| of == name))
        };
        !self.has(ORIGINAL) || names.iter().any(|name| self.digest(name).as_deref() != was(name))
    }

    /// None if it is blank. Browsers rewrite line breaks, and a form has a spare row.
    fn digest(&self, name: &str) -> Option<String> {
        let values = self.all(name).map(|value| value.trim().replace(['\r', '\n'], "")).collect::<Vec<_>>().join("\n");
        let values = Some(values.trim_end()).filter(|values| !values.is_empty())?;
        Some(format!("{name}:{}", hex::encode(&Sha256::digest(values)[..8])))
    }

    /// Sets `value` if its field was changed.
    pub fn set<T>(&self, name: &str, value: &mut T, read: impl FnOnce(&Self, &str) -> Result<T>) -> Result<()> {
        if self.changed(&[name]) {
            *value = read(self, name)?;
        }
        Ok(())
    }

    pub fn ticked(&self, name: &str) -> Result<bool> {
        Ok(self.has(name))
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
