//! Everything that the commands show. Results go to standard output and the rest to standard error,
//! and no text of a server, publisher or receiver reaches either with its control characters.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use comfy_table::{Table, presets};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

/// Whoever read standard output has gone, as `head` does.
#[derive(Debug, thiserror::Error)]
#[error("standard output is closed")]
pub struct OutputClosed;

/// Control characters, and those that reverse the direction of text, as JSON would escape them.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Keeps the line breaks, so text from outside goes through `printable` first.
fn printable_lines(text: impl Display) -> String {
    text.to_string().split('\n').map(|line| printable(line) + "\n").collect()
}

pub fn print(text: impl Display) -> anyhow::Result<()> {
    write(printable_lines(text).as_bytes())
}

pub fn write(bytes: &[u8]) -> anyhow::Result<()> {
    match io::stdout().write_all(bytes) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(OutputClosed.into()),
        written => Ok(written?),
    }
}

/// On one line. What `print` escapes can only be inside strings, where it means the same.
pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    print(serde_json::to_string(value)?)
}

pub fn print_table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> anyhow::Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table.add_rows(rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()));
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    print(table.trim_fmt())
}

pub fn note(text: impl Display) {
    let _ = io::stderr().write_all(printable_lines(text).as_bytes());
}

/// Drawn only on a terminal, and gone when it is dropped. Without a length it is a spinner.
pub fn progress(message: &'static str, length: Option<u64>) -> ProgressBar {
    let (bar, template) = match length {
        Some(length) => (ProgressBar::new(length), "{msg} {wide_bar} {human_pos}/{human_len}  {eta} left"),
        None => (ProgressBar::new_spinner(), "{spinner} {wide_msg}"),
    };
    let style = ProgressStyle::with_template(template).expect("both templates are valid");
    let bar = bar.with_style(style).with_message(message).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    bar
}

/// `1 event`, `2 events`.
pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{} {}", indicatif::HumanCount(count), if count == 1 { one } else { many })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_json_is_the_same_json() {
        let text = "é\u{1b}[2J\u{9b}\u{7f}\u{202e}\r\n";
        let shown = printable(&serde_json::to_string(text).unwrap());
        assert_eq!(shown, r#""é\u001b[2J\u009b\u007f\u202e\r\n""#);
        assert_eq!(serde_json::from_str::<String>(&shown).unwrap(), text);
    }
}
