use serde::Deserialize;
use serde_json::error::Category;
use serde_json::value::RawValue;

use crate::error::{Code, Error, Result};

/// Filters and schemas walk a value by recursion.
const DEEPEST: usize = 100;

/// Any JSON text; `what` names it in an error.
pub fn parse_json<'a, T: Deserialize<'a>>(what: &str, bytes: &'a [u8]) -> Result<T> {
    let text = std::str::from_utf8(bytes).map_err(|error| Error::invalid(what, format!("is not UTF-8: {error}")))?;
    let text = text.trim_start_matches('\u{feff}');
    // Tracking the path costs time, so only a text that has failed is read that way.
    serde_json::from_str(text).map_err(|error| {
        if error.classify() != Category::Data {
            return Error::invalid(what, format!("is not valid JSON: {error}"));
        }
        let tracked = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text));
        let path = tracked.err().map(|error| error.path().to_string()).filter(|path| path != ".");
        misfit(path, what, &error.to_string())
    })
}

/// A request's body, which is an object. No body at all is an empty one.
pub fn parse_body<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    let bytes = if bytes.trim_ascii().is_empty() { b"{}" } else { bytes };
    if bytes.trim_ascii_start().starts_with(b"[") {
        return Err(Error::invalid("body", "must be a JSON object, not an array"));
    }
    parse_json("body", bytes)
}

/// Serde names a missing field in its message, and only the object around it in the path.
pub(super) fn misfit(path: Option<String>, what: &str, message: &str) -> Error {
    let message = message.rsplit_once(" at line ").map_or(message, |(message, _)| message);
    match message.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`')) {
        Some(field) => path.into_iter().fold(Error::invalid(field, "is required"), Error::of_field),
        None => Error::invalid(path.as_deref().unwrap_or(what), &message[..message.floor_char_boundary(600)]),
    }
}

/// An event's payload, whose limit is a setting.
pub fn check_payload(payload: &RawValue, most_bytes: usize) -> Result<()> {
    check_content(payload.get().as_bytes(), true, most_bytes)
}

/// The same, or else the body that an event has in its place.
pub fn check_content(content: &[u8], is_json: bool, most_bytes: usize) -> Result<()> {
    let sized = check_size(if is_json { "payload" } else { "body" }, content.len(), most_bytes);
    sized.and_then(|()| if is_json { check_depth("payload", content) } else { Ok(()) }).map_err(|error| {
        match error.code {
            Code::PayloadTooLarge => Error { problem: error.problem + " (HOOKHAUL_MAX_PAYLOAD_BYTES)", ..error },
            _ => error,
        }
    })
}

/// For JSON that is kept as it was written.
pub fn check_json(field: &str, json: &RawValue, most_bytes: usize) -> Result<()> {
    check_size(field, json.get().len(), most_bytes).and_then(|()| check_depth(field, json.get().as_bytes()))
}

fn check_size(field: &str, bytes: usize, most_bytes: usize) -> Result<()> {
    if bytes > most_bytes {
        return Err(Error::new(
            Code::PayloadTooLarge,
            format!("is too large: {bytes} bytes, and the limit is {most_bytes}"),
        )
        .of_field(field));
    }
    Ok(())
}

fn check_depth(field: &str, json: &[u8]) -> Result<()> {
    if is_too_deep(json) {
        return Err(Error::invalid(field, format!("is nested too deep: the limit is {DEEPEST} levels")));
    }
    Ok(())
}

fn is_too_deep(json: &[u8]) -> bool {
    // Counting is many times quicker than reading, and settles it for most payloads.
    if json.iter().filter(|byte| matches!(byte, b'[' | b'{')).count() <= DEEPEST {
        return false;
    }
    let (mut depth, mut in_string, mut bytes) = (0, false, json.iter());
    while depth <= DEEPEST
        && let Some(byte) = bytes.next()
    {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => drop(bytes.next()),
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth -= 1,
            _ => {}
        }
    }
    depth > DEEPEST
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_brackets_outside_strings_nest() {
        let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
        assert!(!is_too_deep(nested(100).as_bytes()) && is_too_deep(nested(101).as_bytes()));
        assert!(!is_too_deep(format!(r#"["\"{}"]"#, "[".repeat(200)).as_bytes()));
        assert!(!is_too_deep(format!("[{}[]]", "{},".repeat(200)).as_bytes()));
    }
}
