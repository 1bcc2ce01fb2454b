//! What follows an attempt. Pure, so that every rule here is a property test.

use std::time::Duration;

use crate::model::RetryOn;

/// What a receiver did, as far as retrying cares.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Answered {
        status: u16,
        retry_after: Option<Duration>,
    },
    /// No answer: the name, the connection or the handshake failed, or time ran out.
    Unreachable,
    /// The request was not ours to make, and will not be next time.
    Forbidden,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Delivered,
    RetryIn(Duration),
    Failed,
    Expired,
}

#[derive(Debug, Clone, Copy)]
pub struct RetryPolicy<'a> {
    /// The wait after each failed attempt, the last repeating.
    pub delays: &'a [Duration],
    pub retry_on: RetryOn,
    pub max_attempts: i32,
}

/// The receiver's way to say that it wants nothing more.
pub const GONE: u16 = 410;

impl RetryPolicy<'_> {
    /// `spent` counts the attempt just made.
    pub fn next_step(&self, verdict: Verdict, spent: i32) -> Step {
        let (retried, retry_after) = match verdict {
            Verdict::Answered { status: 200..=299, .. } => return Step::Delivered,
            Verdict::Answered { status, retry_after } => {
                let transient = matches!(status, 408 | 429 | 500..=599);
                (transient || self.retry_on == RetryOn::AnyFailure, retry_after)
            }
            Verdict::Unreachable => (true, None),
            Verdict::Forbidden => (false, None),
        };
        match self.wait(spent, retry_after) {
            _ if !retried => Step::Failed,
            Some(wait) if spent < self.max_attempts => Step::RetryIn(wait),
            _ => Step::Expired,
        }
    }

    /// Always one of `delays`, because each has a queue of its own.
    fn wait(&self, spent: i32, retry_after: Option<Duration>) -> Option<Duration> {
        let scheduled = self.delays.iter().take(spent.max(1) as usize).next_back()?;
        let at_least = retry_after.unwrap_or_default().max(*scheduled);
        let long_enough = self.delays.iter().filter(|delay| **delay >= at_least).min();
        long_enough.or(self.delays.iter().max()).copied()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const DELAYS: [Duration; 4] =
        [Duration::from_mins(1), Duration::from_mins(5), Duration::from_mins(30), Duration::from_hours(2)];
    const DEFAULT: RetryPolicy = RetryPolicy { delays: &DELAYS, retry_on: RetryOn::Transient, max_attempts: 5 };

    fn answered(status: u16) -> Verdict {
        Verdict::Answered { status, retry_after: None }
    }

    #[test]
    fn the_fifth_attempt_ends_the_delivery() {
        for verdict in [answered(503), answered(408), answered(429), Verdict::Unreachable] {
            let steps: Vec<Step> = (1..=4).map(|spent| DEFAULT.next_step(verdict, spent)).collect();
            assert_eq!(steps, DELAYS.map(Step::RetryIn));
            assert_eq!(DEFAULT.next_step(verdict, 5), Step::Expired);
        }
    }

    #[test]
    fn other_answers_are_retried_only_on_request() {
        let eager = RetryPolicy { retry_on: RetryOn::AnyFailure, ..DEFAULT };
        for status in [307, 400, 404] {
            assert_eq!(DEFAULT.next_step(answered(status), 1), Step::Failed);
            assert_eq!(eager.next_step(answered(status), 1), Step::RetryIn(DELAYS[0]));
        }
        assert_eq!(eager.next_step(Verdict::Forbidden, 1), Step::Failed);
    }

    fn delays() -> impl Strategy<Value = Vec<Duration>> {
        prop::collection::vec((1..1000u64).prop_map(Duration::from_secs), 1..6)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn only_2xx_delivers_and_no_retry_passes_the_allowance(
            delays in delays(), status in 100..600u16, spent in 1..40, max_attempts in 1..=32,
        ) {
            let policy = RetryPolicy { delays: &delays, retry_on: RetryOn::AnyFailure, max_attempts };
            let step = policy.next_step(answered(status), spent);
            prop_assert_eq!(step == Step::Delivered, status / 100 == 2);
            prop_assert_eq!(matches!(step, Step::RetryIn(_)), status / 100 != 2 && spent < max_attempts);
        }

        #[test]
        fn retry_after_picks_the_shortest_delay_that_honours_it_and_the_schedule(
            delays in delays(), asked in (0..1500u64).prop_map(Duration::from_secs), spent in 1..32,
        ) {
            let policy = RetryPolicy { delays: &delays, max_attempts: 32, ..DEFAULT };
            let scheduled = delays[(spent as usize - 1).min(delays.len() - 1)];
            let mut sorted = delays.clone();
            sorted.sort();
            let longest = sorted[sorted.len() - 1];
            let expected = sorted.into_iter().find(|delay| *delay >= asked && *delay >= scheduled).unwrap_or(longest);
            let step = policy.next_step(Verdict::Answered { status: 429, retry_after: Some(asked) }, spent);
            prop_assert_eq!(step, Step::RetryIn(expected));
        }
    }
}
