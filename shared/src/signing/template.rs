//! Text with names in braces, such as `{timestamp}.{body}`. `{{` and `}}` stand for the braces themselves.

use crate::keywords;

const MOST_BYTES: usize = 1024;
/// Each may be the whole body.
const MOST_NAMES: usize = 8;

keywords! {
    Variable {
        Body = "body",
        Id = "id",
        Timestamp = "timestamp",
        EventName = "event_name",
        Signature = "signature",
    }
}

pub struct Template(Vec<Part>);

enum Part {
    Text(String),
    Variable(Variable),
}

impl Template {
    pub fn parse(text: &str, known: &[Variable]) -> Result<Self, String> {
        if text.len() > MOST_BYTES {
            return Err(format!("must be {MOST_BYTES} bytes at most"));
        }
        let (mut parts, mut rest) = (Vec::new(), text);
        while !rest.is_empty() {
            let (part, after) = Part::split_off(rest, known)?;
            parts.push(part);
            rest = after;
        }
        let template = Self(parts);
        if template.names().count() > MOST_NAMES {
            return Err(format!("must hold {MOST_NAMES} names at most"));
        }
        Ok(template)
    }

    pub fn names(&self) -> impl Iterator<Item = Variable> {
        self.0.iter().filter_map(|part| if let Part::Variable(name) = part { Some(*name) } else { None })
    }

    /// In pieces, so that a body need not be copied.
    pub fn fill<'a>(&'a self, value_of: impl Fn(Variable) -> &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        self.0.iter().map(move |part| match part {
            Part::Text(text) => text.as_bytes(),
            Part::Variable(name) => value_of(*name),
        })
    }
}

impl Part {
    fn split_off<'a>(text: &'a str, known: &[Variable]) -> Result<(Self, &'a str), String> {
        let (literal, rest) = match text.as_bytes() {
            [b'{', b'{', ..] | [b'}', b'}', ..] => (&text[..1], &text[2..]),
            [b'}', ..] => text.split_at(1),
            [b'{', ..] => {
                let unclosed = "has a `{` that is not closed; write `{{` for the brace itself";
                let (word, rest) = text[1..].split_once('}').ok_or(unclosed)?;
                let name = known.iter().find(|name| name.as_str() == word).ok_or_else(|| {
                    let known: Vec<String> = known.iter().map(|name| format!("{{{name}}}")).collect();
                    format!("has the unknown name `{{{word}}}`; it can use {}", known.join(", "))
                })?;
                return Ok((Self::Variable(*name), rest));
            }
            _ => text.split_at(text.find(['{', '}']).unwrap_or(text.len())),
        };
        Ok((Self::Text(literal.to_owned()), rest))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn filled(text: &str) -> Result<String, String> {
        let template = Template::parse(text, &[Variable::Id])?;
        Ok(String::from_utf8(template.fill(|_| b"{id}!").collect::<Vec<_>>().concat()).unwrap())
    }

    #[test]
    fn names_are_filled_once_and_doubled_braces_are_text() {
        assert_eq!(filled(r#"{{"é":"{id}"}}{{{id}}}}"#).unwrap(), r#"{"é":"{id}!"}{{id}!}}"#);
    }

    #[test]
    fn what_is_not_a_known_name_is_refused() {
        assert!(filled("{body}").unwrap_err().contains("unknown name `{body}`"));
        assert!(filled("{id").unwrap_err().contains("not closed"));
        assert!(filled(&"{id}".repeat(9)).unwrap_err().contains("8 names"));
    }

    proptest! {
        #![proptest_config(crate::seeded!())]

        #[test]
        fn escaped_text_around_names_comes_out_as_it_was(texts in prop::collection::vec("[{}idé ]{0,6}", 1..=MOST_NAMES + 1)) {
            let escaped: Vec<String> = texts.iter().map(|text| text.replace('{', "{{").replace('}', "}}")).collect();
            prop_assert_eq!(filled(&escaped.join("{id}")), Ok(texts.join("{id}!")));
        }

        #[test]
        fn any_text_is_refused_or_keeps_all_but_its_braces(text in r"(\{|\}|\{id\}|id|é|\PC){0,12}") {
            if let Ok(template) = Template::parse(&text, &[Variable::Id]) {
                let filled = String::from_utf8(template.fill(|_| b"id").collect::<Vec<_>>().concat()).unwrap();
                prop_assert_eq!(filled.replace(['{', '}'], ""), text.replace(['{', '}'], ""));
            }
        }
    }
}
