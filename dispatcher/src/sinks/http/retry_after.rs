//! `Retry-After`, in the forms that the standard gives and those that receivers send anyway.

use std::time::Duration;

use chrono::{DateTime, NaiveDateTime};
use hookhaul_shared::input::parse_duration;
use hookhaul_shared::model::Time;

/// A number this large is a moment on the Unix clock: nobody asks for a wait of 31 years.
const UNIX_SECONDS: std::ops::Range<f64> = 1e9..1e10;
const UNIX_MILLISECONDS: std::ops::Range<f64> = 1e12..1e13;

/// None if it means nothing, or a moment that has passed.
pub fn parse(value: &str, now: Time) -> Option<Duration> {
    let value = value.trim_matches(['"', ' ']);
    if let Some(date) = date(value) {
        return (date - now).to_std().ok();
    }
    // A proxy joins repeated headers with commas.
    let first = value.split([',', ';']).next()?.trim();
    let Some(number) = first.parse::<f64>().ok().filter(|_| first.contains(|c: char| c.is_ascii_digit())) else {
        return parse_duration(first).ok();
    };
    let seconds = match number {
        moment if UNIX_SECONDS.contains(&moment) => moment - now.timestamp() as f64,
        moment if UNIX_MILLISECONDS.contains(&moment) => moment / 1000.0 - now.timestamp() as f64,
        seconds => seconds,
    };
    (seconds >= 0.0).then(|| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

fn date(value: &str) -> Option<Time> {
    const WITH_OFFSET: [&str; 4] = ["%d %b %Y %T %z", "%b %d %Y %T GMT%z", "%Y-%m-%dT%T%.f%#z", "%Y-%m-%d %T%.f %#z"];
    const IN_UTC: [&str; 6] =
        ["%d %b %Y %T", "%d-%b-%y %T", "%d-%b-%Y %T", "%b %e %T %Y", "%Y-%m-%dT%T%.f", "%Y-%m-%d %T%.f"];
    // The day of the week says nothing more, and is sometimes wrong.
    let value = value.trim_start_matches(char::is_alphabetic).trim_start_matches([',', ' ']);
    let with_offset = |format| Some(DateTime::parse_and_remainder(value, format).ok()?.0.to_utc());
    let in_utc = |format| Some(NaiveDateTime::parse_and_remainder(value, format).ok()?.0.and_utc());
    let standard = DateTime::parse_from_rfc2822(value).ok().map(|date| date.to_utc());
    standard.or_else(|| WITH_OFFSET.into_iter().find_map(with_offset)).or_else(|| IN_UTC.into_iter().find_map(in_utc))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn seconds(value: &str) -> Option<f64> {
        parse(value, "2026-01-02T03:00:00Z".parse().unwrap()).map(|wait| wait.as_secs_f64())
    }

    #[test]
    fn every_way_to_say_two_minutes() {
        for value in [
            "120",
            "120.0",
            "+120",
            "\"120\"",
            "120, 120",
            "120s",
            "120 seconds",
            "2m0s",
            "120000ms",
            "1767322920",
            "1767322920000",
            "Fri, 02 Jan 2026 03:02:00 GMT",
            "Mon, 2 Jan 2026 03:02:00 UTC",
            "Fri, 02 Jan 2026 04:02:00 +0100",
            "Fri, 02 Jan 2026 03:02:00 GMT, Fri, 02 Jan 2026 03:02:00 GMT",
            "Friday, 02-Jan-26 03:02:00 GMT",
            "Fri, 02-Jan-2026 03:02:00 GMT",
            "Fri Jan  2 03:02:00 2026",
            "Fri Jan 02 2026 04:02:00 GMT+0100 (Central European Standard Time)",
            "2026-01-02T03:02:00.000Z",
            "2026-01-02T04:02:00+01:00",
            "2026-01-02T03:02:00",
            "2026-01-02 04:02:00 +0100 CET",
        ] {
            assert_eq!(seconds(value), Some(120.0), "{value}");
        }
        assert_eq!(seconds("4.5"), Some(4.5));
    }

    #[test]
    fn nonsense_and_the_past_ask_for_nothing() {
        for value in ["", "-1", "soon", "NaN", "Infinity", "1500000000", "Thu, 01 Jan 1970 00:01:00 GMT"] {
            assert_eq!(seconds(value), None, "{value}");
        }
    }

    proptest! {
        #![proptest_config(hookhaul_shared::seeded!())]

        #[test]
        fn a_wait_is_the_same_as_seconds_a_date_or_unix_time(now in 1_700_000_000..4_000_000_000i64, wait in 0..1_000_000i64) {
            let [now, then] = [now, now + wait].map(|seconds| Time::from_timestamp(seconds, 0).unwrap());
            for value in [wait.to_string(), then.to_rfc2822(), then.to_rfc3339(), then.timestamp().to_string()] {
                prop_assert_eq!(parse(&value, now), Some(Duration::from_secs(wait as u64)));
            }
        }

        #[test]
        fn no_value_panics(value in r#"([0-9]{1,20}|18446744073709551615s|1000000000ns|[-+.e:, "T]|Jan|GMT|ms|y|é){0,10}"#) {
            parse(&value, Time::UNIX_EPOCH);
        }
    }
}
