//! `${NAME}` and `${NAME:-default}` in the file's text, which is how secrets stay out of it. `$${` is a plain `${`.

use serde_json::Value;

use super::file::Problems;
use super::node::{Data, Node};

/// JavaScript and examples have a `${` of their own, and are taken as they are.
pub const VERBATIM: [&str; 3] = ["transformation.code", "events.schema", "events.example_payload"];

/// `path` is that of the keys down to the node.
pub fn substitute(node: &mut Node, path: &str, problems: &mut Problems) {
    match &mut node.data {
        _ if VERBATIM.contains(&path) => {}
        Data::Scalar(Value::String(text)) => match expanded(text, |name| std::env::var(name).ok()) {
            Ok(expanded) => *text = expanded,
            Err(problem) => problems.add(node.line, format!("{path}: {problem}")),
        },
        Data::Scalar(_) => {}
        Data::List(items) => items.iter_mut().for_each(|item| substitute(item, path, problems)),
        Data::Map(entries) => entries.iter_mut().for_each(|(key, node)| substitute(node, &within(path, key), problems)),
    }
}

pub fn within(path: &str, key: &str) -> String {
    if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") }
}

pub fn escaped(text: &str) -> String {
    text.replace("${", "$${")
}

/// An empty variable counts as unset, since that is what a build gives for a secret that it lacks.
fn expanded(mut rest: &str, variable: impl Fn(&str) -> Option<String>) -> Result<String, String> {
    let mut text = String::new();
    while let Some((before, after)) = rest.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            text.extend([before, "${"]);
            rest = after;
            continue;
        }
        let malformed = "has a `${` that is neither ${NAME} nor ${NAME:-default}; write `$${` for a plain one";
        let (inside, after) = after.split_once('}').ok_or(malformed)?;
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            return Err(malformed.to_owned());
        }
        let value = variable(name).filter(|value| !value.is_empty());
        text.extend([before, value.as_deref().or(default).ok_or_else(|| format!("the variable {name} is not set"))?]);
        rest = after;
    }
    Ok(text + rest)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(hookhaul_shared::seeded!())]

        #[test]
        fn escaped_text_reads_back_as_itself(text in r"[${}A:é-]{0,16}") {
            let _ = expanded(&text, |_| Some("${A}".to_owned()));
            prop_assert_eq!(expanded(&escaped(&text), |_| None), Ok(text));
        }
    }
}
