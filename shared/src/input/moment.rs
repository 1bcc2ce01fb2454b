use std::str::FromStr;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime};
use serde::{Deserialize, Deserializer};
use utoipa::ToSchema;

use crate::error::{Error, Result};

type Time = DateTime<chrono::Utc>;

/// A date, or a date and a time. It is UTC unless it names an offset.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ToSchema)]
#[schema(value_type = String, example = "2026-01-02T03:04:05Z")]
pub struct Moment(pub Time);

const EXPECTED: &str = "expected a date such as 2026-01-02 or 2026-01-02T03:04:05Z";

/// The end of the year 9999.
const LAST_SECOND: i64 = 253_402_300_799;

impl FromStr for Moment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let (date, time) = text.split_once(['T', 't', ' ']).unwrap_or((text, ""));
        let day = NaiveDate::parse_from_str(date, "%Y-%m-%d")
            .ok()
            .filter(|day| date.len() >= 8 && day.year() <= 9999 && date.find('-') == Some(4));
        let day = day.ok_or(EXPECTED)?;
        if time.is_empty() {
            return Ok(Self(day.and_time(NaiveTime::MIN).and_utc()));
        }
        // In a query, an offset's unescaped `+` has become a space.
        let time = time.trim_end_matches(" UTC").replace(" +", "+").replace(" -", "-").replace(' ', "+");
        let text = format!("{day}T{time}");
        let with_offset =
            ["%FT%T%.f%#z", "%FT%R%#z"].iter().find_map(|format| DateTime::parse_from_str(&text, format).ok());
        let without =
            || ["%FT%T%.f", "%FT%R"].iter().find_map(|format| NaiveDateTime::parse_from_str(&text, format).ok());
        with_offset.map(|time| time.to_utc()).or_else(|| Some(without()?.and_utc())).map(Self).ok_or(EXPECTED)
    }
}

impl<'de> Deserialize<'de> for Moment {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// Both ends of a period, either of which may be open. `end_field` is named if they are the wrong way round.
pub fn period(start: Option<Moment>, end: Option<Moment>, end_field: &str) -> Result<(Time, Time)> {
    if start.zip(end).is_some_and(|(start, end)| end.0 < start.0) {
        return Err(Error::invalid(end_field, "is before the start of the period"));
    }
    let (first, last) = (Time::UNIX_EPOCH, Time::from_timestamp(LAST_SECOND, 0).unwrap_or_default());
    Ok((start.map_or(first, |start| start.0.clamp(first, last)), end.map_or(last, |end| end.0.clamp(first, last))))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn dates_are_read_as_people_type_them() {
        for (typed, meant) in [
            ("2026-01-02", "2026-01-02T00:00:00+00:00"),
            ("2026-01-02T03:04Z", "2026-01-02T03:04:00+00:00"),
            ("2026-01-02T03:04", "2026-01-02T03:04:00+00:00"),
            ("2026-01-02 03:04:05+01:00", "2026-01-02T02:04:05+00:00"),
            ("2026-01-02T03:04:05 01:00", "2026-01-02T02:04:05+00:00"),
            ("2026-01-02 03:04:05.5 -0200", "2026-01-02T05:04:05.500+00:00"),
        ] {
            assert_eq!(typed.parse::<Moment>().unwrap().0.to_rfc3339(), meant, "{typed}");
        }
    }

    #[test]
    fn an_ambiguous_date_is_refused() {
        assert!(
            ["01/02/2026", "01-02-26", "yesterday", "2026-02-30"].iter().all(|typed| typed.parse::<Moment>().is_err())
        );
    }

    proptest! {
        #![proptest_config(crate::seeded!())]

        #[test]
        fn a_time_reads_back_in_any_zone(millis in 86_400_000..4_000_000_000_000i64, quarters in -48..56, style in prop::sample::select(&["%+", "%F %T%.f %z", "%FT%T%.3f%:z"][..])) {
            let time = Time::from_timestamp_millis(millis).unwrap();
            let typed = time.with_timezone(&chrono::FixedOffset::east_opt(quarters * 900).unwrap()).format(style).to_string();
            prop_assert_eq!(typed.parse(), Ok(Moment(time)));
        }
    }
}
