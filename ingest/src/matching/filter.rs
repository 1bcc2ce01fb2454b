//! Filter rules: read once when they are saved, then tested against payloads.

use std::cmp::Ordering;

use super::exact::{Exact, Text};

const OPERATORS: &str = "$eq, $ne, $gt, $gte, $lt, $lte, $in, $nin, $contains or $exists";

#[derive(Debug)]
pub enum Filter {
    All(Vec<Filter>),
    Any(Vec<Filter>),
    Field { path: Vec<Text>, conditions: Vec<Condition> },
}

#[derive(Debug)]
pub enum Condition {
    Equals(Exact, bool),
    Compares(Exact, fn(Ordering) -> bool),
    In(Vec<Exact>, bool),
    Contains(Exact),
    Exists(bool),
}

impl Filter {
    pub fn parse(json: &str) -> Result<Self, String> {
        Self::of_rule(Exact::parse(json).map_err(|error| error.to_string())?)
    }

    fn of_rule(rule: Exact) -> Result<Self, String> {
        let Exact::Object(members) = rule else { return Err("a rule must be an object".to_owned()) };
        members
            .into_iter()
            .map(|(Text(key), value)| Self::of_member(&key, value))
            .collect::<Result<_, _>>()
            .map(Self::All)
    }

    fn of_member(key: &str, value: Exact) -> Result<Self, String> {
        let conditions = match (key, value) {
            ("$and" | "$or", Exact::Array(rules)) if !rules.is_empty() => {
                let rules = rules.into_iter().map(Self::of_rule).collect::<Result<_, _>>()?;
                return Ok(if key == "$and" { Self::All(rules) } else { Self::Any(rules) });
            }
            ("$and" | "$or", _) => return Err(format!("`{key}` must be an array of one or more rules")),
            _ if key.starts_with('$') => {
                return Err(format!("unknown operator `{key}`; expected $and, $or or a field's path"));
            }
            (_, Exact::Object(operators)) => {
                let conditions =
                    operators.into_iter().map(|(Text(operator), operand)| Condition::new(&operator, operand));
                conditions.collect::<Result<_, _>>().map_err(|problem| format!("`{key}`: {problem}"))?
            }
            (_, value) => vec![Condition::Equals(value, true)],
        };
        Ok(Self::Field { path: key.split('.').map(|step| Text(step.to_owned())).collect(), conditions })
    }

    pub fn passes_everything(&self) -> bool {
        matches!(self, Self::All(rules) if rules.is_empty())
    }

    pub fn passes(&self, payload: &Exact) -> bool {
        match self {
            Self::All(rules) => rules.iter().all(|rule| rule.passes(payload)),
            Self::Any(rules) => rules.iter().any(|rule| rule.passes(payload)),
            Self::Field { path, conditions } => match payload.at(path) {
                Some(value) => conditions.iter().all(|condition| condition.holds(value)),
                None => conditions.iter().any(|condition| matches!(condition, Condition::Exists(false))),
            },
        }
    }

    pub fn paths(&self) -> Vec<Vec<&str>> {
        match self {
            Self::All(rules) | Self::Any(rules) => rules.iter().flat_map(Self::paths).collect(),
            Self::Field { path, .. } => vec![path.iter().map(|step| step.0.as_str()).collect()],
        }
    }
}

impl Condition {
    fn new(operator: &str, operand: Exact) -> Result<Self, String> {
        Ok(match (operator, operand) {
            ("$eq" | "$ne", operand) => Self::Equals(operand, operator == "$eq"),
            ("$gt", bound) => Self::Compares(bound, Ordering::is_gt),
            ("$gte", bound) => Self::Compares(bound, Ordering::is_ge),
            ("$lt", bound) => Self::Compares(bound, Ordering::is_lt),
            ("$lte", bound) => Self::Compares(bound, Ordering::is_le),
            ("$in" | "$nin", Exact::Array(choices)) => Self::In(choices, operator == "$in"),
            ("$in" | "$nin", _) => return Err(format!("`{operator}` needs an array")),
            ("$contains", part) => Self::Contains(part),
            ("$exists", Exact::Bool(wanted)) => Self::Exists(wanted),
            ("$exists", _) => return Err("`$exists` needs true or false".to_owned()),
            _ => {
                return Err(format!(
                    "unknown operator `{operator}`; expected {OPERATORS}, or a dotted path to a nested field"
                ));
            }
        })
    }

    fn holds(&self, value: &Exact) -> bool {
        match (self, value) {
            (Self::Equals(operand, wanted), _) => (value == operand) == *wanted,
            (Self::Compares(bound, accepts), _) => value.compare(bound).is_some_and(accepts),
            (Self::In(choices, wanted), _) => choices.contains(value) == *wanted,
            (Self::Contains(part), Exact::Array(items)) => items.contains(part),
            (Self::Contains(Exact::String(part)), Exact::String(text)) => text.0.contains(&part.0),
            (Self::Contains(_), _) => false,
            (Self::Exists(wanted), _) => *wanted,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn passes(rule: &str, payload: &str) -> bool {
        Filter::parse(rule).unwrap().passes(&Exact::parse(payload).unwrap())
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

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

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
        fn and_and_or_combine_as_in_logic(groups in prop::collection::vec(prop::collection::vec(any::<bool>(), 1..4), 1..4)) {
            let rule = |holds: &bool| format!(r#"{{"yes":{holds}}}"#);
            let all = |group: &Vec<bool>| format!(r#"{{"$and":[{}]}}"#, group.iter().map(rule).collect::<Vec<_>>().join(","));
            let any = format!(r#"{{"$or":[{}]}}"#, groups.iter().map(all).collect::<Vec<_>>().join(","));
            prop_assert_eq!(passes(&any, r#"{"yes":true}"#), groups.iter().any(|group| group.iter().all(|holds| *holds)));
        }
    }
}
