use std::fmt::Display;
use std::ops::RangeInclusive;

use serde::{Deserialize, Deserializer};

use crate::error::{Error, Result};

/// For an `Option<Option<T>>`, which tells a field that was left out from one that was `null`.
pub fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

pub fn required<T>(field: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| Error::invalid(field, "is required"))
}

pub fn check_range<T: PartialOrd + Display>(field: &str, value: T, range: RangeInclusive<T>) -> Result<T> {
    if range.contains(&value) {
        Ok(value)
    } else {
        Err(Error::invalid(field, format!("must be from {} to {}", range.start(), range.end())))
    }
}

/// Text that is not blank, and that PostgreSQL can store.
pub fn check_text(field: &str, text: &str, most_bytes: usize) -> Result<()> {
    let problem = if text.trim().is_empty() {
        "must not be empty".to_owned()
    } else if text.len() > most_bytes {
        format!("must be {most_bytes} bytes at most")
    } else if text.contains('\0') {
        "must not contain a NUL character".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::invalid(field, problem))
}

/// It may be blank.
pub fn check_description(field: &str, text: Option<&str>) -> Result<()> {
    text.filter(|text| !text.trim().is_empty()).map_or(Ok(()), |text| check_text(field, text, 4096))
}

pub fn check_slug(field: &str, slug: &str) -> Result<()> {
    let valid = (1..=64).contains(&slug.len())
        && slug.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if valid { Ok(()) } else { Err(Error::invalid(field, "must be 1 to 64 letters, digits, dashes or underscores")) }
}

/// What cannot be a slug names nothing.
pub fn slug_in_path<'a>(slug: &'a str, what: &str) -> Result<&'a str> {
    check_slug(what, slug).map(|()| slug).map_err(|_| Error::not_found(what))
}

pub fn check_event_name(field: &str, name: &str) -> Result<()> {
    check_text(field, name, 256)?;
    if name.chars().any(|character| character.is_whitespace() || character.is_control() || character == '*') {
        return Err(Error::invalid(field, "must not contain spaces, control characters or `*`"));
    }
    Ok(())
}

pub fn check_idempotency_key(key: Option<&str>) -> Result<()> {
    key.map_or(Ok(()), |key| check_text("idempotency_key", key, 255))
}
