//! Filter rules: checked once when they are saved, then tested against payloads. A rule is held as the value that
//! it is, which takes about as many bytes as its text.

use std::cmp::Ordering;

use memchr::memmem;

use super::value::{Encoded, Kind, Value};

const OPERATORS: &str = "$eq, $ne, $gt, $gte, $lt, $lte, $in, $nin, $contains or $exists";

#[derive(Debug)]
pub struct Filter(Encoded);

impl Filter {
    pub fn parse(json: &str) -> Result<Self, String> {
        let rule = Encoded::parse(json).map_err(|error| error.to_string())?;
        check_rule(rule.value())?;
        Ok(Self(rule))
    }

    pub fn bytes(&self) -> usize {
        self.0.bytes()
    }

    pub fn passes_everything(&self) -> bool {
        self.0.value().content.is_empty()
    }

    pub fn passes(&self, payload: &Encoded) -> bool {
        passes(self.0.value(), payload.value())
    }

    /// The dotted paths that it tests.
    pub fn paths(&self) -> Vec<&str> {
        paths(self.0.value())
    }
}

fn check_rule(rule: Value) -> Result<(), String> {
    if rule.kind != Kind::Object {
        return Err("a rule must be an object".to_owned());
    }
    rule.members().try_for_each(|(key, value)| match &*String::from_utf8_lossy(key) {
        "$and" | "$or" if value.items().next().is_some() => value.items().try_for_each(check_rule),
        key @ ("$and" | "$or") => Err(format!("`{key}` must be an array of one or more rules")),
        key if key.starts_with('$') => Err(format!("unknown operator `{key}`; expected $and, $or or a field's path")),
        path => value.members().try_for_each(check_condition).map_err(|problem| format!("`{path}`: {problem}")),
    })
}

fn check_condition((operator, operand): (&[u8], Value)) -> Result<(), String> {
    match (&*String::from_utf8_lossy(operator), operand.kind) {
        ("$eq" | "$ne" | "$gt" | "$gte" | "$lt" | "$lte" | "$contains", _) => Ok(()),
        ("$in" | "$nin", Kind::Array) | ("$exists", Kind::True | Kind::False) => Ok(()),
        (operator @ ("$in" | "$nin"), _) => Err(format!("`{operator}` needs an array")),
        ("$exists", _) => Err("`$exists` needs true or false".to_owned()),
        (other, _) => {
            Err(format!("unknown operator `{other}`; expected {OPERATORS}, or a dotted path to a nested field"))
        }
    }
}

fn passes(rule: Value, payload: Value) -> bool {
    rule.members().all(|(key, wanted)| match key {
        b"$and" => wanted.items().all(|rule| passes(rule, payload)),
        b"$or" => wanted.items().any(|rule| passes(rule, payload)),
        path => match payload.at(path) {
            Some(field) if wanted.kind == Kind::Object => wanted.members().all(|condition| holds(condition, field)),
            Some(field) => field == wanted,
            None => wanted.at(b"$exists").is_some_and(|exists| exists.kind == Kind::False),
        },
    })
}

fn holds((operator, operand): (&[u8], Value), field: Value) -> bool {
    let compares = |accepts: fn(Ordering) -> bool| field.compare(operand).is_some_and(accepts);
    match operator {
        b"$eq" => field == operand,
        b"$ne" => field != operand,
        b"$gt" => compares(Ordering::is_gt),
        b"$gte" => compares(Ordering::is_ge),
        b"$lt" => compares(Ordering::is_lt),
        b"$lte" => compares(Ordering::is_le),
        b"$in" => operand.items().any(|choice| choice == field),
        b"$nin" => operand.items().all(|choice| choice != field),
        b"$contains" if field.kind == Kind::String => {
            operand.kind == Kind::String && memmem::find(field.content, operand.content).is_some()
        }
        b"$contains" => field.items().any(|item| item == operand),
        b"$exists" => operand.kind == Kind::True,
        _ => false,
    }
}

fn paths(rule: Value<'_>) -> Vec<&str> {
    let paths = rule.members().flat_map(|(key, value)| match key {
        b"$and" | b"$or" => value.items().flat_map(paths).collect(),
        path => Vec::from_iter(std::str::from_utf8(path)),
    });
    paths.collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn passes(rule: &str, payload: &str) -> bool {
        Filter::parse(rule).unwrap().passes(&Encoded::parse(payload).unwrap())
    }

    #[test]
    fn numbers_compare_by_exact_value() {
        assert!(!passes(r#"{"a":9007199254740993}"#, r#"{"a":9007199254740992}"#));
        assert!(passes(r#"{"a":1,"b":0}"#, r#"{"a":1.0,"b":-0e7}"#));
        assert!(passes(r#"{"a":{"$gt":1e399}}"#, r#"{"a":1e400}"#));
    }

    #[test]
    fn a_missing_field_fails_all_but_exists_false() {
        for condition in [r#"{"$ne":1}"#, r#"{"$nin":[1]}"#, "{}", "null"] {
            assert!(!passes(&format!(r#"{{"a.b":{condition}}}"#), r#"{"a":[{"b":2}]}"#), "{condition}");
        }
        assert!(passes(r#"{"a":{"$exists":false,"$eq":1}}"#, "{}"));
        assert!(!passes(r#"{"a":{"$exists":false}}"#, r#"{"a":null}"#));
    }

    #[test]
    fn odd_text_elsewhere_in_the_payload_does_not_matter() {
        assert!(passes(r#"{"s":{"$gte":"é","$contains":"\u00e9"}}"#, r#"{"\ud800":"\udc00\u0000","s":"é"}"#));
    }

    #[test]
    fn whole_values_are_equal_whatever_their_order_and_spelling() {
        let long = "x".repeat(40);
        let rule = format!(r#"{{"a":{{"$eq":{{"n":[10,"{long}"],"m":null}}}}}}"#);
        assert!(passes(&rule, &format!(r#"{{"a":{{"m":0,"m":null,"n":[1e1,"{long}"]}}}}"#)));
        assert!(!passes(&rule, &format!(r#"{{"a":{{"m":null,"n":["{long}",10]}}}}"#)));
    }

    #[test]
    fn a_rule_takes_about_as_many_bytes_as_its_text() {
        let rule = format!(r#"{{"a":{{"$in":[{}1]}}}}"#, "7,".repeat(4000));
        assert!(Filter::parse(&rule).unwrap().bytes() < rule.len() + 16);
    }

    #[test]
    fn a_bad_rule_is_refused() {
        for rule in
            ["[]", r#"{"a":{"b":1}}"#, r#"{"$or":[]}"#, r#"{"$not":1}"#, r#"{"a":{"$in":1}}"#, r#"{"a":{"$exists":1}}"#]
        {
            assert!(Filter::parse(rule).is_err(), "{rule}");
        }
    }

    /// A count of thousandths, and one of the ways to write it.
    fn number() -> impl Strategy<Value = (i64, String)> {
        (prop_oneof![-3..3i64, -2000..2000i64, any::<i64>()], 0..3).prop_map(|(thousandths, style)| {
            let (sign, size) = (if thousandths < 0 { "-" } else { "" }, thousandths.unsigned_abs());
            let text = match style {
                0 => format!("{thousandths}e-3"),
                1 => format!("{sign}{}.{:03}00", size / 1000, size % 1000),
                _ => format!("{sign}0.{size:020}E+17"),
            };
            (thousandths, text)
        })
    }

    /// An object with operators and paths as its keys, in the right places or not.
    fn json() -> impl Strategy<Value = String> {
        fn object(keys: &'static str, values: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
            let members = (keys, values).prop_map(|(key, value)| format!(r#""{key}":{value}"#));
            prop::collection::vec(members, 0..3).prop_map(|members| format!("{{{}}}", members.join(",")))
        }
        let values =
            r#"null|true|-?[0-2](\.5)?(e-?[0-9]{1,22})?|"(a|é|\\ud800){0,2}""#.prop_recursive(3, 12, 3, |inner| {
                prop_oneof![
                    prop::collection::vec(inner.clone(), 0..3).prop_map(|items| format!("[{}]", items.join(","))),
                    object(r"a|\$(eq|ne|gt|lte|in|nin|contains|exists|and|or)", inner),
                ]
            });
        object(r"a|b|a\.a|a\.0|\.|\$or", values)
    }

    proptest! {
        #![proptest_config(hookhaul_shared::seeded!())]

        #[test]
        fn operators_agree_with_integers_however_numbers_are_written((a, field) in number(), (b, operand) in number()) {
            let payload = format!(r#"{{"n":{field},"list":[{field}]}}"#);
            let expected = [("$eq", a == b), ("$ne", a != b), ("$gt", a > b), ("$gte", a >= b), ("$lt", a < b), ("$lte", a <= b)];
            for (operator, holds) in expected {
                prop_assert_eq!(passes(&format!(r#"{{"n":{{"{operator}":{operand}}}}}"#), &payload), holds);
            }
            prop_assert_eq!(passes(&format!(r#"{{"n":{{"$in":["x",{operand}]}}}}"#), &payload), a == b);
            prop_assert_eq!(passes(&format!(r#"{{"n":{{"$nin":[{operand}]}}}}"#), &payload), a != b);
            prop_assert_eq!(passes(&format!(r#"{{"list":{{"$contains":{operand}}}}}"#), &payload), a == b);
        }

        #[test]
        fn any_rule_is_refused_or_judges_any_payload_as_its_parts_do(first in json(), second in json(), payload in json()) {
            let both = format!(r#"{{"$and":[{first},{second}]}}"#);
            if [&first, &second, &both].iter().all(|rule| Filter::parse(rule).is_ok()) {
                prop_assert_eq!(passes(&both, &payload), passes(&first, &payload) && passes(&second, &payload));
            }
        }

        #[test]
        fn and_and_or_combine_as_in_logic(groups in prop::collection::vec(prop::collection::vec(any::<bool>(), 1..4), 1..4)) {
            let rule = |holds: &bool| format!(r#"{{"yes":{holds}}}"#);
            let all = |group: &Vec<bool>| format!(r#"{{"$and":[{}]}}"#, group.iter().map(rule).collect::<Vec<_>>().join(","));
            let any = format!(r#"{{"$or":[{}]}}"#, groups.iter().map(all).collect::<Vec<_>>().join(","));
            prop_assert_eq!(passes(&any, r#"{"yes":true}"#), groups.iter().any(|group| group.iter().all(|holds| *holds)));
        }
    }
}
