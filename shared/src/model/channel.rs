//! Channels narrow who gets an event: an endpoint that has some gets only events that share one.

use crate::error::{Error, Result};
use crate::input::check_text;

const MOST: usize = 10;
const MOST_BYTES: usize = 128;

/// A name holds no comma or white space, so that a list of them can be written as text.
pub fn check_channels(field: &str, channels: &[String]) -> Result<()> {
    if channels.len() > MOST {
        return Err(Error::invalid(field, format!("must hold {MOST} names at most")));
    }
    for (index, name) in channels.iter().enumerate() {
        let field = format!("{field}[{index}]");
        check_text(&field, name, MOST_BYTES)?;
        if name.contains(|character: char| character == ',' || character.is_whitespace() || character.is_control()) {
            return Err(Error::invalid(field, "must not contain commas, white space or control characters"));
        }
    }
    Ok(())
}
