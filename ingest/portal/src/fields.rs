//! What a form or a query holds, as it was typed, so that it can be shown again beside an error.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::str::FromStr;

use chrono::TimeDelta;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use url::form_urlencoded;

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::{Moment, parse_json, required};

/// A hidden field with a digest of each other field as the form was first drawn.
pub const ORIGINAL: &str = "original";
/// The one field whose first lines and line breaks have a meaning.
pub const SCRIPT: &str = "transformation.code";

#[derive(Debug, Clone, Default)]
pub struct Fields {
    values: Vec<(String, String)>,
    /// Groups of fields that are known to be at fault. They read as blank and unchanged.
    spared: Vec<String>,
}

/// `oauth2` for `oauth2.scope`, and `headers` for `headers[2]`. A queue's fields each stand alone.
fn group_of(name: &str) -> &str {
    name.split(['.', '[']).next().filter(|group| !["amqp", "sqs"].contains(group)).unwrap_or(name)
}

fn tidied(name: &str, value: &str) -> String {
    if name == SCRIPT { value.trim_end().replace("\r\n", "\n") } else { value.trim().to_owned() }
}

impl Fields {
    pub fn read(encoded: &[u8]) -> Self {
        let values = form_urlencoded::parse(encoded).map(|(name, value)| (name.to_string(), tidied(&name, &value)));
        Self { values: values.collect(), spared: Vec::new() }
    }

    pub fn add(&mut self, name: &str, value: impl Display) {
        self.values.push((name.to_owned(), value.to_string()));
    }

    /// With this value in place of any that the field had.
    pub fn with(mut self, name: &str, value: Option<impl Display>) -> Self {
        self.values.retain(|(known, _)| known != name);
        value.into_iter().for_each(|value| self.add(name, value));
        self
    }

    pub fn without(self, name: &str) -> Self {
        self.with(name, None::<&str>)
    }

    /// Less what only tells of the last form.
    pub fn lasting(self) -> Self {
        self.without("done").without("notice").without("shown")
    }

    pub fn spare(&mut self, name: &str) {
        self.values.retain(|(known, _)| group_of(known) != group_of(name));
        self.spared.push(group_of(name).to_owned());
    }

    pub fn is_spared(&self, name: &str) -> bool {
        self.spared.iter().any(|group| group == group_of(name))
    }

    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        self.values.iter().filter(move |(known, _)| known == name).map(|(_, value)| value.as_str())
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
        let stand_in = if name.ends_with("url") { "https://example.com/" } else { "example" };
        required(name, if self.is_spared(name) { stand_in.parse().ok() } else { self.optional(name)? })
    }

    /// A period that is typed to end in some minute takes in all of that minute.
    pub fn period_end(&self, name: &str) -> Result<Option<Moment>> {
        let is_minute = self.text(name).len() == "2026-01-02T03:04".len();
        let rest = TimeDelta::milliseconds(if is_minute { 59_999 } else { 0 });
        Ok(self.optional(name)?.map(|Moment(end)| Moment(end + rest)))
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
        let names: BTreeSet<&str> = self.values.iter().map(|(name, _)| &name[..]).collect();
        names.into_iter().filter_map(|name| self.digest(name)).fold("form".to_owned(), |all, one| all + " " + &one)
    }

    /// Whether any of these differs from what the form was drawn with. In a form that makes something, all do.
    pub fn changed(&self, names: &[&str]) -> bool {
        !names.iter().any(|name| self.is_spared(name)) && (!self.has(ORIGINAL) || self.differ_from_drawn(self, names))
    }

    fn differ_from_drawn(&self, other: &Self, names: &[&str]) -> bool {
        let was = |name: &str| {
            self.text(ORIGINAL).split(' ').find(|one| one.split_once(':').is_some_and(|(of, _)| of == name))
        };
        names.iter().any(|name| other.digest(name).as_deref() != was(name))
    }

    /// Refuses to overwrite what another has changed since the form was drawn. `now` is the form as it would be drawn
    /// now. Each of `together` names fields that are saved as one, first by the name that their errors have.
    pub fn check_no_conflict(&self, now: &Self, together: &[&[&str]]) -> Result<()> {
        let names: BTreeSet<&str> = self.values.iter().chain(&now.values).map(|(name, _)| &name[..]).collect();
        let alone: Vec<&str> = names.into_iter().filter(|name| !together.concat().contains(name)).collect();
        let clashes = |names: &&[&str]| {
            self.differ_from_drawn(now, names)
                && self.changed(names)
                && names.iter().any(|name| self.digest(name) != now.digest(name))
        };
        match alone.chunks(1).chain(together.iter().copied()).filter(|_| self.has(ORIGINAL)).find(clashes) {
            Some([name, ..]) => Err(Self::changed_elsewhere(name)),
            _ => Ok(()),
        }
    }

    pub fn changed_elsewhere(name: &str) -> Error {
        let problem = "was changed elsewhere while this form was open; open the form again to see that change";
        Error::conflict(problem).of_field(name)
    }

    /// None if it is blank. Browsers rewrite line breaks, and a form has a spare row.
    fn digest(&self, name: &str) -> Option<String> {
        let ignored: &[char] = if name == SCRIPT { &['\r'] } else { &['\r', '\n'] };
        let values =
            self.all(name).map(|value| tidied(name, value).replace(ignored, "")).collect::<Vec<_>>().join("\n");
        let values = Some(values.trim_end()).filter(|values| !values.is_empty())?;
        Some(format!("{name}:{}", hex::encode(&Sha256::digest(values)[..8])))
    }

    /// Sets `value` if its field was changed.
    pub fn set<T>(&self, name: &str, value: &mut T, read: impl FnOnce(&Self, &str) -> Result<T>) -> Result<()> {
        if self.changed(&[name]) || !self.has(ORIGINAL) {
            *value = read(self, name)?;
        }
        Ok(())
    }

    pub fn ticked(&self, name: &str) -> Result<bool> {
        Ok(self.has(name))
    }

    /// As a query, less what is blank.
    pub fn query(&self) -> String {
        let filled = self.values.iter().filter(|(_, value)| !value.is_empty());
        form_urlencoded::Serializer::new(String::new()).extend_pairs(filled).finish()
    }
}

pub fn optional_json(name: &str, text: &str) -> Result<Option<Box<RawValue>>> {
    (!text.is_empty()).then(|| parse_json(name, text.as_bytes())).transpose()
}
