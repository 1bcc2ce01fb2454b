//! Lengths of time such as `1h 30m`.

use std::time::Duration;

use humantime::DurationError;

const MOST_BYTES: usize = 64;
const MOST_DIGITS: usize = 11;

/// `humantime` panics on a sum of exactly 2^64 seconds, which no text within these limits reaches.
#[expect(clippy::disallowed_methods)]
pub fn parse_duration(text: &str) -> Result<Duration, DurationError> {
    let mut numbers = text.split(|character: char| !character.is_ascii_digit() && !character.is_whitespace());
    if text.len() > MOST_BYTES || numbers.any(|number| number.bytes().filter(u8::is_ascii_digit).count() > MOST_DIGITS)
    {
        return Err(DurationError::NumberOverflow);
    }
    // To the parser `5M` is five months, which nobody who writes it here means.
    humantime::parse_duration(&text.to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_capital_m_is_minutes_too() {
        assert_eq!(parse_duration("1H 5M"), Ok(Duration::from_mins(65)));
    }

    #[test]
    fn the_longest_sums_are_refused() {
        for text in ["18446744073709551615s1000000000ns", "1844674407 3709551615s 500ms 500ms"] {
            assert_eq!(parse_duration(text), Err(DurationError::NumberOverflow));
        }
        assert_eq!(parse_duration("30000000000ns"), Ok(Duration::from_secs(30)));
    }
}
