//! What a caller attaches to an app or an endpoint to find it again: a name of its own, and notes.

use std::collections::BTreeMap;

use super::{AppId, EndpointId};
use crate::error::{Error, Result};

const MOST_UID_BYTES: usize = 256;
const MOST_METADATA_BYTES: usize = 4096;

pub type Metadata = BTreeMap<String, String>;

/// A uid stands in paths where an id can, so it needs no escaping there and is never taken for one.
pub fn check_uid(uid: &str) -> Result<()> {
    let is_plain = uid.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
    let problem = if !is_plain || !(1..=MOST_UID_BYTES).contains(&uid.len()) {
        format!("must be 1 to {MOST_UID_BYTES} letters, digits, dots, dashes or underscores")
    } else if uid.bytes().all(|byte| byte == b'.') {
        "must not be only dots, which a path cannot hold".to_owned()
    } else if uid.parse::<EndpointId>().is_ok() || uid.parse::<AppId>().is_ok() {
        "must not look like an app's or an endpoint's id".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::invalid("uid", problem))
}

pub(super) fn check_metadata(metadata: &Metadata) -> Result<()> {
    let texts = || metadata.iter().flat_map(|(key, value)| [key, value]);
    let problem = if texts().map(String::len).sum::<usize>() > MOST_METADATA_BYTES {
        format!("must be {MOST_METADATA_BYTES} bytes at most, keys and values together")
    } else if metadata.contains_key("") {
        "must not have an empty key".to_owned()
    } else if texts().any(|text| text.contains('\0')) {
        "must not contain a NUL character".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::invalid("metadata", problem))
}
