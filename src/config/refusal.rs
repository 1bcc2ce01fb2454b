//! The server names one fault of an object at a time. To hear of the next, that one is taken out and it is asked again.

use serde_json::{Value, json};

use super::file::Problems;
use super::node::{Data, Node};

/// The others mean nothing without these.
const DECISIVE: [&str; 3] = ["app_slug", "slug", "type"];

pub struct Refusal {
    pub field: String,
    pub cause: String,
}

impl Refusal {
    /// Notes the problem, unless it only comes of what was taken out before. True if it is worth asking again.
    pub fn take_out(self, object: &mut Node, problems: &mut Problems) -> bool {
        let Self { field, cause } = self;
        let (key, rest) = field.split_at(field.find(['.', '[']).unwrap_or(field.len()));
        let Some(node) = object.get(key).filter(|node| !node.is_made_up()) else {
            if !object.is_cut {
                problems.add(object.line_of(&field), format!("{field}: {cause}"));
            }
            return false;
        };
        let item = node.item(rest).map(|(index, item, inner)| (index, format!("{key}[{}]{inner}", item.place)));
        let needs_secret = cause.starts_with("is masked") || cause.contains("must be given again");
        if !(needs_secret && object.get("url").is_some_and(Node::is_made_up)) {
            let as_written = item.as_ref().map_or(&field, |(_, as_written)| as_written);
            problems.add_if_first(object.line_of(&field), format!("{as_written}: {cause}{}", hint(&cause)));
        }
        object.is_cut = true;
        if DECISIVE.contains(&key) {
            return false;
        }
        let rest = match (object.remove(key), item) {
            (Some(Node { data: Data::List(mut items), line, .. }), Some((index, _))) if items.len() > 1 => {
                items.remove(index);
                Some(Node { data: Data::List(items), line, ..Value::Null.into() })
            }
            _ => stand_in(key).map(Node::from),
        };
        if let Data::Map(entries) = &mut object.data {
            entries.extend(rest.map(|node| (key.to_owned(), node)));
        }
        true
    }
}

/// For what an object cannot be without.
fn stand_in(key: &str) -> Option<Value> {
    match key {
        "name" => Some(json!("name")),
        "url" => Some(json!("https://example.com/")),
        "subscriptions" => Some(json!([])),
        _ => None,
    }
}

fn hint(cause: &str) -> &'static str {
    match cause {
        _ if cause.starts_with("is masked") => "; set its variable",
        _ if cause.ends_with("struct Subscription") => "; write `event_name: ` before it",
        _ => "",
    }
}
