//! Shows JSON indented, with every token as it was written. Parsing it would reorder keys and round numbers.

use maud::{Markup, html};

use super::parts::code_block;

/// Indenting and marking up multiply the size, so a longer text is shown as it is.
const MOST_INDENTED_BYTES: usize = 32 << 10;
const DEEPEST_INDENT: usize = 12;

/// `json` is valid.
pub fn json(json: &str) -> Markup {
    if json.len() > MOST_INDENTED_BYTES {
        return code_block(html! { (json) }, None);
    }
    let shown = html! {
        @for (space, token, is_key) in laid_out(json) {
            (space)
            @match token.as_bytes()[0] {
                b'"' if is_key => { (token) },
                b'"' => span.string { (token) },
                b'{' | b'}' | b'[' | b']' | b',' | b':' => { (token) },
                _ => span.literal { (token) },
            }
        }
    };
    code_block(shown, Some(json))
}

/// For editing.
pub fn indented(json: &str) -> String {
    laid_out(json).into_iter().map(|(space, token, _)| space + token).collect()
}

/// Each token, after the space that goes before it, and whether it is a key.
fn laid_out(json: &str) -> Vec<(String, &str, bool)> {
    let (tokens, mut depth, mut previous) = (tokens(json), 0, "");
    let laid_out = tokens.iter().enumerate().map(|(index, &token)| {
        let (opened, closes) = (matches!(previous, "{" | "["), matches!(token, "}" | "]"));
        depth = depth + usize::from(opened) - usize::from(closes);
        let space = match previous {
            _ if opened && closes => String::new(),
            _ if opened || closes || previous == "," => format!("\n{}", "  ".repeat(depth.min(DEEPEST_INDENT))),
            ":" => " ".to_owned(),
            _ => String::new(),
        };
        previous = token;
        (space, token, tokens.get(index + 1) == Some(&":"))
    });
    laid_out.collect()
}

fn tokens(json: &str) -> Vec<&str> {
    let (mut tokens, mut rest) = (Vec::new(), json.trim_start());
    while !rest.is_empty() {
        let length = if let Some(string) = rest.strip_prefix('"') {
            let mut escaped = false;
            let closing = string.bytes().position(|byte| {
                let closes = byte == b'"' && !escaped;
                escaped = byte == b'\\' && !escaped;
                closes
            });
            closing.map_or(rest.len(), |closing| closing + 2)
        } else {
            rest.find(|next: char| "{}[],:".contains(next) || next.is_whitespace()).unwrap_or(rest.len()).max(1)
        };
        tokens.push(&rest[..length]);
        rest = rest[length..].trim_start();
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_space_between_tokens_changes() {
        let written = r#" {"z":1.10e400 , "a\\":[ ],"b":["\"}, é",null]}"#;
        let expected = "{\n  \"z\": 1.10e400,\n  \"a\\\\\": [],\n  \"b\": [\n    \"\\\"}, é\",\n    null\n  ]\n}";
        assert_eq!(indented(written), expected);
    }
}
