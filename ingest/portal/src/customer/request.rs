//! A request as a transformation made it, and a body of any type.

use std::collections::BTreeMap;

use maud::{Markup, html};
use serde::de::IgnoredAny;

use crate::view::json::json;
use crate::view::parts::code;

/// `first_line` is none for a queue's message.
pub fn request(first_line: Option<String>, headers: &BTreeMap<String, String>, text: &str) -> Markup {
    let head: Vec<String> =
        first_line.into_iter().chain(headers.iter().map(|(name, value)| format!("{name}: {value}"))).collect();
    html! { (code(&head.join("\n"))) (body(text, headers.get("Content-Type").map(String::as_str))) }
}

/// With no type it is JSON. A body that was cut short is shown as text.
pub fn body(text: &str, content_type: Option<&str>) -> Markup {
    let is_json = content_type.is_none_or(|it| it.contains("json")) && serde_json::from_str::<IgnoredAny>(text).is_ok();
    if is_json { json(text) } else { code(text) }
}
