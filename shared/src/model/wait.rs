//! A length of time as users write it, such as `90s` or `2h`.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::ToSchema;

use crate::error::{Error, Result};
use crate::input::parse_duration;

/// A length of time, such as `10s`, `5m`, `2h` or `7d`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ToSchema)]
#[schema(value_type = String, example = "5m")]
pub struct Wait(pub Duration);

impl Wait {
    pub(super) fn check(self, field: impl fmt::Display, range: RangeInclusive<Duration>) -> Result<()> {
        if range.contains(&self.0) {
            return Ok(());
        }
        Err(Error::invalid(field, format!("must be from {} to {}", Self(*range.start()), Self(*range.end()))))
    }
}

/// In the largest unit that divides it, but a single day is `24h`.
impl fmt::Display for Wait {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        const DAY: u128 = 86_400_000;
        let millis = self.0.as_millis();
        let units = [(DAY, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s")].into_iter();
        let unit = units.skip(usize::from(millis == DAY)).find(|(unit, _)| millis.is_multiple_of(*unit));
        let (unit, name) = unit.unwrap_or((1, "ms"));
        write!(formatter, "{}{name}", millis / unit)
    }
}

impl FromStr for Wait {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let millis = parse_duration(text).ok().and_then(|duration| u64::try_from(duration.as_millis()).ok());
        millis.map(Duration::from_millis).map(Self).ok_or("expected a length of time such as 10s, 5m, 2h or 7d")
    }
}

impl Serialize for Wait {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Wait {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// A value that has another form in JSON.
pub trait Written<Model>: Sized {
    fn write(model: &Model) -> Self;
    fn read(self) -> Model;
}

impl<T: Clone> Written<T> for T {
    fn write(model: &T) -> Self {
        model.clone()
    }

    fn read(self) -> T {
        self
    }
}

impl Written<Option<Duration>> for Option<Wait> {
    fn write(model: &Option<Duration>) -> Self {
        model.map(Wait)
    }

    fn read(self) -> Option<Duration> {
        self.map(|wait| wait.0)
    }
}

impl Written<Option<Vec<Duration>>> for Option<Vec<Wait>> {
    fn write(model: &Option<Vec<Duration>>) -> Self {
        model.as_ref().map(|waits| waits.iter().copied().map(Wait).collect())
    }

    fn read(self) -> Option<Vec<Duration>> {
        self.map(|waits| waits.into_iter().map(|wait| wait.0).collect())
    }
}

/// For `#[serde(with = "As::<Form>")]`.
pub(super) struct As<Form>(std::marker::PhantomData<Form>);

impl<Form: Serialize + for<'de> Deserialize<'de>> As<Form> {
    pub fn serialize<Model, S: Serializer>(model: &Model, serializer: S) -> Result<S::Ok, S::Error>
    where
        Form: Written<Model>,
    {
        Form::write(model).serialize(serializer)
    }

    pub fn deserialize<'de, Model, D: Deserializer<'de>>(deserializer: D) -> Result<Model, D::Error>
    where
        Form: Written<Model>,
    {
        Form::deserialize(deserializer).map(Form::read)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_wait_reads_back_in_its_largest_whole_unit() {
        let pairs = [("10s", "10s"), ("90s", "90s"), ("1h 30m", "90m"), ("1d", "24h"), ("168H", "7d"), ("5M", "5m")];
        for (given, shown) in pairs.into_iter().chain([("1.5s", "1500ms")]) {
            assert_eq!(given.parse::<Wait>().unwrap().to_string(), shown);
        }
        assert!(["", "10", "-1s", "soon"].iter().all(|text| text.parse::<Wait>().is_err()));
    }

    proptest! {
        #![proptest_config(crate::seeded!())]

        #[test]
        fn whatever_is_read_is_written_so_that_it_reads_the_same(text in r"([0-9]{1,20}(\.[0-9]{1,3})? ?(ms|ns|s|M|h|d|y|é)){1,3}") {
            if let Ok(wait) = text.parse::<Wait>() && wait.0 <= Duration::from_hours(365 * 24) {
                prop_assert_eq!(wait.to_string().parse(), Ok(wait));
            }
        }
    }
}
