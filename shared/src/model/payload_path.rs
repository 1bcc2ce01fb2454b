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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded!())]

        #[test]
        fn every_spelling_of_a_path_has_the_same_steps(steps in prop::collection::vec(r"[a-zé_-]{1,5}|[0-9]{1,2}|\*", 1..5)) {
            let (dotted, pointer, bracketed) = (steps.join("."), steps.join("/"), steps.join("']['"));
            for path in [format!(" {dotted} "), format!("$.{dotted}"), format!("/{pointer}"), format!("$['{bracketed}']")] {
                prop_assert_eq!(&path_steps(&path), &steps);
                prop_assert!(check_redact_paths(&[path]).is_ok());
            }
        }

        #[test]
        fn any_path_is_refused_by_name_or_has_steps_that_can_match(path in r#"[a$/~01.*'"\[\]? é]{0,10}"#) {
            match check_redact_paths(std::slice::from_ref(&path)) {
                Ok(()) => {
                    let steps = path_steps(&path);
                    prop_assert!(!steps.is_empty() && steps.iter().all(|step| step == "*" || !step.contains(['*', '.', '['])));
                }
                Err(error) => prop_assert_eq!(error.field.as_deref(), Some("redact_paths[0]")),
            }
        }
    }
}
