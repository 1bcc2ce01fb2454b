//! A place in a payload, as an app's `redact_paths` name it.

use crate::error::{Error, Result};
use crate::input::check_text;

const MOST_PATHS: usize = 50;
const MOST_PATH_BYTES: usize = 256;

/// The keys, indexes and `*`s that lead there. People write `items.card`, `$.items[*].card`, `items[].card`,
/// `$['items'][0]` and `/items/0/card`, so each of those is read.
pub fn path_steps(path: &str) -> Vec<String> {
    let path = path.trim();
    let dotted = match path.strip_prefix('/') {
        Some(pointer) => pointer.replace('/', ".").replace("~1", "/").replace("~0", "~"),
        None => path.strip_prefix('$').filter(|rest| rest.starts_with(['.', '['])).unwrap_or(path).to_owned(),
    };
    let steps = dotted.split(['.', '[', ']']).map(|step| step.trim_matches(['\'', '"']));
    steps.filter(|step| !step.is_empty()).map(str::to_owned).collect()
}

/// A path that could never match is refused, since it would hide nothing and nobody would notice.
pub(super) fn check_redact_paths(paths: &[String]) -> Result<()> {
    if paths.len() > MOST_PATHS {
        return Err(Error::invalid("redact_paths", format!("must hold {MOST_PATHS} at most")));
    }
    paths.iter().enumerate().try_for_each(|(index, path)| {
        let (field, steps) = (format!("redact_paths[{index}]"), path_steps(path));
        check_text(&field, path, MOST_PATH_BYTES)?;
        if steps.is_empty() || path.contains("..") || path.contains("[?") {
            return Err(Error::invalid(
                field,
                "must be a path from the payload's top, such as `card.number` or `items.*.name`",
            ));
        }
        if steps.iter().any(|step| step != "*" && step.contains('*')) {
            return Err(Error::invalid(field, "may have `*` only in place of a whole key, as in `cards.*.number`"));
        }
        Ok(())
    })
}
