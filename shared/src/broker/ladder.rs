//! Any wait from a fixed set of delay queues: a ticket takes the longest rung that does not overshoot,
//! comes out at a dispatcher, and goes round again until it is due.

use std::time::Duration;

use crate::model::Time;

const SHORTEST: Duration = Duration::from_millis(250);
const RUNGS: [Duration; 22] = [
    SHORTEST,
    Duration::from_millis(500),
    Duration::from_secs(1),
    Duration::from_secs(2),
    Duration::from_secs(5),
    Duration::from_secs(10),
    Duration::from_secs(30),
    Duration::from_mins(1),
    Duration::from_mins(2),
    Duration::from_mins(5),
    Duration::from_mins(10),
    Duration::from_mins(30),
    Duration::from_hours(1),
    Duration::from_hours(2),
    Duration::from_hours(4),
    Duration::from_hours(8),
    Duration::from_hours(12),
    Duration::from_hours(24),
    Duration::from_hours(2 * 24),
    Duration::from_hours(4 * 24),
    Duration::from_hours(8 * 24),
    Duration::from_hours(16 * 24),
];

pub fn is_rung(wait: Duration) -> bool {
    RUNGS.contains(&wait)
}

/// When a ticket leaves the ladder: its due time, rounded up. An endpoint's tickets with the same
/// such time can merge, and the merged one is early for none of them.
pub fn wakes_at(due_at: Time) -> Time {
    let step = SHORTEST.as_micros() as i64;
    Time::from_timestamp_micros((due_at.timestamp_micros() + step - 1).div_euclid(step) * step).unwrap_or(due_at)
}

/// The next delay for a ticket, or none if its wait is over.
pub fn next_rung(due_at: Time, now: Time) -> Option<Duration> {
    let left = (wakes_at(due_at) - now).to_std().ok().filter(|left| !left.is_zero())?;
    Some(RUNGS.into_iter().rfind(|rung| *rung <= left).unwrap_or(SHORTEST))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_rungs_are_few_and_hold_the_default_delays() {
        assert!(RUNGS.len() <= 24 && RUNGS.is_sorted());
        assert!([1, 5, 30, 120].map(Duration::from_mins).into_iter().all(is_rung));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, ..crate::seeded!() })]

        #[test]
        fn a_ticket_is_never_early_and_under_a_second_late_however_long_it_waits(
            wait_ms in prop_oneof![1_000..100_000u64, 1_000..=30 * 86_400_000u64],
            start in 0..1_000_000u64,
            lags_ms in prop::collection::vec(0..400u64, 30),
        ) {
            let mut now = Time::UNIX_EPOCH + Duration::from_micros(start);
            let due_at = now + Duration::from_millis(wait_ms);
            let mut lags = lags_ms.into_iter().map(Duration::from_millis);
            while let Some(rung) = next_rung(due_at, now) {
                prop_assert!(is_rung(rung));
                now += rung + lags.next().expect("no wait takes 30 hops");
            }
            prop_assert!(due_at <= now && now < due_at + Duration::from_secs(1));
        }
    }
}
