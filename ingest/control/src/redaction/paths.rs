//! Replaces the values at some paths of a JSON text, and leaves every other byte as it was.

use std::fmt;
use std::ops::Range;

use hookhaul_intake::matching::Text;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::REDACTED;

/// As deep as a payload may be. A text body can be JSON of any depth.
const DEEPEST: usize = 100;

/// None if it is not JSON.
pub fn redact(json: &str, paths: &[Vec<String>]) -> Option<String> {
    let (whole, mut found) = (serde_json::from_str(json).ok()?, Vec::new());
    find(whole, &paths.iter().map(Vec::as_slice).collect::<Vec<_>>(), 0, &mut found).ok()?;
    let (mut redacted, mut copied) = (String::with_capacity(json.len()), 0);
    for place in found.into_iter().map(|value| place_in(json, value)) {
        redacted.extend([&json[copied..place.start], "\"", REDACTED, "\""]);
        copied = place.end;
    }
    Some(redacted + &json[copied..])
}

fn place_in(json: &str, value: &RawValue) -> Range<usize> {
    let start = value.get().as_ptr().addr() - json.as_ptr().addr();
    start..start + value.get().len()
}

/// `paths` holds what is left of each path that leads here. The values are found in the order of the text.
fn find<'a>(
    value: &'a RawValue,
    paths: &[&[String]],
    depth: usize,
    found: &mut Vec<&'a RawValue>,
) -> serde_json::Result<()> {
    if paths.iter().any(|rest| rest.is_empty() || depth > DEEPEST) {
        found.push(value);
    } else if !paths.is_empty() && value.get().starts_with('{') {
        for (Text(key), member) in serde_json::from_str::<Members>(value.get())?.0 {
            let inner: Vec<&[String]> = paths.iter().filter_map(|rest| past(rest, &key)).collect();
            find(member, &inner, depth + 1, found)?;
        }
    } else if !paths.is_empty() && value.get().starts_with('[') {
        for (index, item) in serde_json::from_str::<Vec<&RawValue>>(value.get())?.into_iter().enumerate() {
            // A path goes through an array whether or not it has a step for it.
            let index = index.to_string();
            let mut inner: Vec<&[String]> =
                paths.iter().flat_map(|rest| [Some(*rest), past(rest, &index)]).flatten().collect();
            inner.sort_unstable_by_key(|rest| rest.as_ptr());
            inner.dedup();
            find(item, &inner, depth + 1, found)?;
        }
    }
    Ok(())
}

/// A key that has dots or brackets of its own takes as many steps.
fn past<'a>(steps: &'a [String], key: &str) -> Option<&'a [String]> {
    if steps.first().is_some_and(|step| step == "*") {
        return Some(&steps[1..]);
    }
    let mut parts = key.split(['.', '[', ']']).filter(|part| !part.is_empty());
    parts.try_fold(steps, |rest, part| match rest.split_first() {
        Some((step, rest)) => (step == part || step == "*").then_some(rest),
        None => Some(rest),
    })
}

/// Unlike a map, it keeps every value of a repeated key.
struct Members<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;

    fn json() -> impl Strategy<Value = Value> {
        prop_oneof![any::<i8>().prop_map(Value::from), r#"["\\{é]{0,3}"#.prop_map(Value::from)].prop_recursive(
            4,
            24,
            3,
            |inner| {
                prop_oneof![
                    prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                    prop::collection::btree_map("[abé]", inner, 0..4).prop_map(Value::from_iter),
                ]
            },
        )
    }

    fn replace(value: &mut Value, path: &[String]) {
        match (value, path) {
            (value, []) => *value = REDACTED.into(),
            (Value::Array(items), _) => items.iter_mut().for_each(|item| replace(item, path)),
            (value, [key, rest @ ..]) => value.get_mut(key).into_iter().for_each(|member| replace(member, rest)),
        }
    }

    proptest! {
        #![proptest_config(hookhaul_shared::seeded!())]

        #[test]
        fn just_the_values_on_a_path_are_replaced(payload in json(), paths in prop::collection::vec(prop::collection::vec("[abé]", 1..4), 0..3)) {
            let mut expected = payload.clone();
            paths.iter().for_each(|path| replace(&mut expected, path));
            let (pretty, escaped) = (|value| format!("{value:#}"), |text: String| text.replace("\"b\"", "\"\\u0062\""));
            prop_assert_eq!(redact(&escaped(pretty(&payload)), &paths), Some(escaped(pretty(&expected))));
        }

        #[test]
        fn what_comes_of_any_text_is_json(text in r#"(\{"a":|\[|\]|\}|,|1|"a":|"\\ud800"| ){0,9}"#, path in prop::collection::vec(r"[a0*]", 1..3)) {
            let is_json = |text: &str| serde_json::from_str::<&RawValue>(text).is_ok();
            prop_assert!(redact(&text, &[path]).is_none_or(|redacted| is_json(&text) && is_json(&redacted)));
        }
    }
}
