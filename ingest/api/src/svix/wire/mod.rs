//! Apps, endpoints and messages as this API reads and writes them. Where the two major versions of the libraries name a
//! field differently, either name is read and both are written.

pub mod app;
pub mod endpoint;
pub mod message;

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::check_range;

/// Left out, `null`, or a value.
pub type Field<T> = Option<Option<T>>;

/// Declares a body whose fields may each be left out or be `null`.
macro_rules! body {
    ($name:ident { $($field:ident: $kind:ty),* $(,)? }) => {
        #[derive(Clone, serde::Deserialize)]
        #[serde(rename_all = "camelCase")]
        pub struct $name {
            $(#[serde(default, deserialize_with = "hookhaul_shared::input::present")] pub $field: $crate::svix::wire::Field<$kind>,)*
        }
    };
}
pub(super) use body;

/// The newer name wins.
pub fn either<T>(newer: Field<T>, older: Field<T>) -> Field<T> {
    match newer {
        Some(Some(_)) => newer,
        _ => older.or(newer),
    }
}

/// For a field that `null` cannot clear.
pub fn not_null<T>(field: &str, given: Field<T>) -> Result<Option<T>> {
    given.map(|given| given.ok_or_else(|| Error::invalid(field, "must not be null"))).transpose()
}

pub fn checked_rate(rate: Option<i64>) -> Result<Option<i64>> {
    rate.map(|rate| check_range("throttleRate", rate, 1..=u16::MAX.into())).transpose()
}

/// `prefix` is that of the ids which it could be taken for.
pub fn checked_uid(field: &str, uid: Option<String>, prefix: &str) -> Result<Option<String>> {
    match &uid {
        Some(uid) if uid.starts_with(prefix) => Err(Error::invalid(field, format!("must not start with `{prefix}`"))),
        _ => Ok(uid),
    }
}

pub fn not_empty<T>(field: &str, list: Option<Vec<T>>) -> Result<Option<Vec<T>>> {
    match &list {
        Some(list) if list.is_empty() => Err(Error::invalid(field, "must not be empty; leave it out, or give null")),
        _ => Ok(list),
    }
}

/// For names of event types and channels.
pub fn check_names<'a>(field: &str, names: impl IntoIterator<Item = &'a String>, also: &[u8]) -> Result<()> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte) || also.contains(&byte);
    if names.into_iter().all(|name| !name.is_empty() && name.bytes().all(is_plain)) {
        return Ok(());
    }
    Err(Error::invalid(field, "must be made of letters, digits, dots, dashes and underscores"))
}

pub fn checked_channels(channels: Option<Vec<String>>) -> Result<Vec<String>> {
    let channels = not_empty("channels", channels)?.unwrap_or_default();
    check_names("channels", &channels, b":+").map(|()| channels)
}
