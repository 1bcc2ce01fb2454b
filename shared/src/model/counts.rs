//! The figures behind analytics. They only ever add up, so any two can be merged in any order.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::{Attempt, Ending, Time};
use crate::keywords;

keywords! {
    /// How much time one rollup covers.
    Span {
        Minute = "minute",
        Hour = "hour",
        Day = "day",
    }
}

impl Span {
    pub fn length(self) -> TimeDelta {
        match self {
            Self::Minute => TimeDelta::minutes(1),
            Self::Hour => TimeDelta::hours(1),
            Self::Day => TimeDelta::days(1),
        }
    }

    pub fn floor(self, time: Time) -> Time {
        let seconds = time.timestamp();
        Time::from_timestamp(seconds - seconds.rem_euclid(self.length().num_seconds()), 0).unwrap_or(time)
    }
}

/// Users choose event names, so a rollup keeps only so many apart.
const MOST_LABELS: usize = 200;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    #[serde(skip_serializing_if = "is_zero")]
    pub events: i64,
    /// Of their payloads. Counted for a whole app only.
    #[serde(skip_serializing_if = "is_zero")]
    pub bytes: i64,
    #[serde(skip_serializing_if = "is_zero")]
    pub deliveries: i64,
    #[serde(skip_serializing_if = "is_zero")]
    pub delivered: i64,
    /// Failed or expired.
    #[serde(skip_serializing_if = "is_zero")]
    pub failed: i64,
    #[serde(skip_serializing_if = "is_zero")]
    pub filtered: i64,
    #[serde(skip_serializing_if = "is_zero")]
    pub attempts: i64,
    #[serde(skip_serializing_if = "is_zero")]
    pub good_attempts: i64,
    #[serde(skip_serializing_if = "is_zero")]
    pub response_ms: i64,
    /// Attempts by response time in milliseconds, rounded to within about 3%.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub response_times: BTreeMap<u32, i64>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub event_names: BTreeMap<String, i64>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub failure_reasons: BTreeMap<String, i64>,
}

fn is_zero(count: &i64) -> bool {
    *count == 0
}

fn add_label(labels: &mut BTreeMap<String, i64>, label: &str, amount: i64) {
    if let Some(count) = labels.get_mut(label) {
        *count += amount;
    } else if labels.len() < MOST_LABELS {
        labels.insert(label.to_owned(), amount);
    }
}

/// Keeps five significant bits, and stands in the middle of what that leaves out.
fn rounded(milliseconds: u32) -> u32 {
    let dropped = (u32::BITS - milliseconds.leading_zeros()).saturating_sub(5);
    (milliseconds >> dropped << dropped) + (1 << dropped >> 1)
}

impl Counts {
    pub fn count_event(&mut self, name: &str) {
        self.events += 1;
        add_label(&mut self.event_names, name, 1);
    }

    pub fn count_attempt(&mut self, attempt: &Attempt) {
        self.attempts += 1;
        self.good_attempts += i64::from(attempt.succeeded());
        self.response_ms += i64::from(attempt.response_time_ms);
        *self.response_times.entry(rounded(attempt.response_time_ms.unsigned_abs())).or_default() += 1;
    }

    /// `amount` is 1 when a delivery ends, and -1 when it is requeued.
    pub fn count_ending(&mut self, ending: &Ending, amount: i64) {
        match ending.reason() {
            None => self.delivered += amount,
            // The endpoint did not want it, as if a filter had said so.
            Some(Ending::CANCELLED) => {
                self.deliveries -= amount;
                self.filtered += amount;
            }
            Some(reason) => {
                self.failed += amount;
                add_label(&mut self.failure_reasons, reason, amount);
            }
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.events += other.events;
        self.bytes += other.bytes;
        for (name, count) in &other.event_names {
            add_label(&mut self.event_names, name, *count);
        }
        self.add_deliveries(other);
    }

    /// Adds all but the events, which an app counts once however many endpoints they went to.
    pub fn add_deliveries(&mut self, other: &Self) {
        self.deliveries += other.deliveries;
        self.delivered += other.delivered;
        self.failed += other.failed;
        self.filtered += other.filtered;
        self.attempts += other.attempts;
        self.good_attempts += other.good_attempts;
        self.response_ms += other.response_ms;
        for (milliseconds, count) in &other.response_times {
            *self.response_times.entry(*milliseconds).or_default() += count;
        }
        for (reason, count) in &other.failure_reasons {
            add_label(&mut self.failure_reasons, reason, *count);
        }
    }

    /// The percentage of finished deliveries that were delivered.
    pub fn success_rate(&self) -> f64 {
        percentage(self.delivered, self.delivered + self.failed)
    }

    pub fn attempt_success_rate(&self) -> f64 {
        percentage(self.good_attempts, self.attempts)
    }

    pub fn mean_response_ms(&self) -> Option<f64> {
        (self.attempts > 0).then(|| self.response_ms as f64 / self.attempts as f64)
    }

    pub fn response_ms_at(&self, percentile: f64) -> Option<f64> {
        let rank = (self.attempts as f64 * percentile / 100.0).ceil() as i64;
        let mut seen = 0;
        let reached = self.response_times.iter().find(|(_, count)| {
            seen += **count;
            seen >= rank
        });
        reached.map(|(milliseconds, _)| f64::from(*milliseconds))
    }
}

fn percentage(part: i64, whole: i64) -> f64 {
    if whole > 0 { 100.0 * part as f64 / whole as f64 } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_stays_within_a_thirty_second() {
        assert!((0..70_000).all(|exact| rounded(exact).abs_diff(exact) * 32 <= exact));
    }

    #[test]
    fn percentiles_follow_the_attempts() {
        let mut counts = Counts::default();
        assert_eq!(counts.response_ms_at(50.0), None);
        for response_time_ms in 1..=20 {
            counts.count_attempt(&Attempt::unanswered(Time::UNIX_EPOCH, response_time_ms, None));
        }
        assert_eq!([50.0, 95.0, 99.0].map(|at| counts.response_ms_at(at)), [10.0, 19.0, 20.0].map(Some));
        assert_eq!(counts.mean_response_ms(), Some(10.5));
    }
}
