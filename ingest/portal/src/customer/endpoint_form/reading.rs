//! Ways to read a field that several groups share.

use std::fmt::Display;
use std::str::FromStr;

use hookhaul_shared::error::Result;

use crate::fields::Fields;

pub fn or_default<T: FromStr<Err: Display> + Default>(fields: &Fields, name: &str) -> Result<T> {
    fields.optional(name).map(Option::unwrap_or_default)
}

/// A list that is typed with commas or spaces.
pub fn words<'a>(fields: &'a Fields, name: &str) -> impl Iterator<Item = &'a str> {
    fields.text(name).split(|next: char| next == ',' || next.is_whitespace()).filter(|word| !word.is_empty())
}
