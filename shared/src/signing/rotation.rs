//! Replacing a secret or key without breaking those who still rely on the last one.

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

type Time = chrono::DateTime<chrono::Utc>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Rotation<T> {
    newest: T,
    /// Oldest first.
    earlier: Vec<Replaced<T>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Replaced<T> {
    value: T,
    /// When its successor takes over.
    current_until: Time,
    /// When its overlap ends.
    valid_until: Time,
}

/// What is yet to come of a rotation.
#[derive(Debug, Clone, Copy)]
pub struct Schedule {
    pub takes_over_at: Option<Time>,
    pub overlap_ends_at: Option<Time>,
}

impl<T> Rotation<T> {
    pub fn new(value: T) -> Self {
        Self { newest: value, earlier: Vec::new() }
    }

    /// Each old value comes with the end of its overlap, oldest first.
    pub fn with_overlaps(newest: T, old: Vec<(T, Time)>) -> Self {
        let replaced = |(value, valid_until)| Replaced { value, current_until: Time::UNIX_EPOCH, valid_until };
        Self { newest, earlier: old.into_iter().map(replaced).collect() }
    }

    /// A value that is given, not generated, has no overlap. But an edit that sends back the value that it read must
    /// not end that value's overlaps.
    pub fn given(value: T, stored: Option<Self>) -> Self
    where
        T: PartialEq,
    {
        stored.filter(|stored| stored.newest == value).unwrap_or_else(|| Self::new(value))
    }

    pub fn newest(&self) -> &T {
        &self.newest
    }

    pub fn current(&self, now: Time) -> &T {
        let still_current = self.earlier.iter().find(|old| now < old.current_until);
        still_current.map_or(&self.newest, |old| &old.value)
    }

    /// The current value, any that is yet to take over, and those in their overlap; newest first.
    pub fn valid(&self, now: Time) -> impl Iterator<Item = &T> {
        let overlapping = self.earlier.iter().rev().filter(move |old| now < old.valid_until);
        std::iter::once(&self.newest).chain(overlapping.map(|old| &old.value))
    }

    /// No overlap is for a leak: it ends every earlier overlap too. Any other shortens none.
    pub fn rotate(&mut self, next: T, now: Time, activate_in: TimeDelta, overlap: TimeDelta) {
        let takes_over = now + activate_in;
        let value = std::mem::replace(&mut self.newest, next);
        self.earlier.push(Replaced { value, current_until: takes_over, valid_until: takes_over + overlap });
        for old in &mut self.earlier {
            old.current_until = old.current_until.min(takes_over);
            if overlap.is_zero() {
                old.valid_until = old.current_until;
            }
        }
        self.earlier.retain(|old| now < old.valid_until);
    }

    pub fn schedule(&self, now: Time) -> Schedule {
        let last = |time: fn(&Replaced<T>) -> Time| self.earlier.iter().map(time).max().filter(|time| now < *time);
        Schedule { takes_over_at: last(|old| old.current_until), overlap_ends_at: last(|old| old.valid_until) }
    }

    /// Every value that is still held, valid or not.
    pub fn values(&self) -> impl Iterator<Item = &T> {
        std::iter::once(&self.newest).chain(self.earlier.iter().map(|old| &old.value))
    }

    /// Ends the overlap of these, and says whether there was any.
    pub fn revoke(&mut self, has_leaked: impl Fn(&T) -> bool) -> bool {
        self.earlier.extract_if(.., |old| has_leaked(&old.value)).count() > 0
    }

    pub fn try_map<U, E>(&self, convert: impl Fn(&T) -> Result<U, E>) -> Result<Rotation<U>, E> {
        let earlier = self.earlier.iter().map(|&Replaced { ref value, current_until, valid_until }| {
            Ok(Replaced { value: convert(value)?, current_until, valid_until })
        });
        Ok(Rotation { earlier: earlier.collect::<Result<_, E>>()?, newest: convert(&self.newest)? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Time {
        Time::UNIX_EPOCH + TimeDelta::seconds(second)
    }

    fn rotated(steps: &[(i64, i64, i64)]) -> Rotation<usize> {
        let mut rotation = Rotation::new(0);
        for (index, &(now, activate_in, overlap)) in steps.iter().enumerate() {
            rotation.rotate(index + 1, at(now), TimeDelta::seconds(activate_in), TimeDelta::seconds(overlap));
        }
        rotation
    }

    fn state(rotation: &Rotation<usize>, second: i64) -> (usize, Vec<usize>) {
        (*rotation.current(at(second)), rotation.valid(at(second)).copied().collect())
    }

    #[test]
    fn a_key_is_published_before_it_signs_and_after() {
        let rotation = rotated(&[(0, 10, 20)]);
        assert_eq!(
            [5, 10, 30].map(|second| state(&rotation, second)),
            [(0, vec![1, 0]), (1, vec![1, 0]), (1, vec![1])]
        );
    }

    #[test]
    fn a_short_overlap_shortens_no_earlier_one() {
        assert_eq!(state(&rotated(&[(0, 0, 100), (1, 0, 5)]), 50), (2, vec![2, 0]));
    }

    #[test]
    fn no_overlap_ends_all_earlier_ones() {
        assert_eq!(state(&rotated(&[(0, 50, 100), (1, 0, 0)]), 1), (2, vec![2]));
    }

    #[test]
    fn an_overlap_after_a_lapsed_one_is_fresh() {
        assert_eq!(state(&rotated(&[(0, 0, 10), (100, 0, 10)]), 105), (2, vec![2, 1]));
    }
}
