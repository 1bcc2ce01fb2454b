//! What follows an attempt. Pure, so that every rule here is a property test.

use std::time::Duration;

use crate::model::RetryOn;
use crate::model::endpoint::Policy;

/// What a receiver did, as far as retrying cares.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Answered {
        status: u16,
        retry_after: Option<Duration>,
    },
    /// A queue has taken it.
    Accepted,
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
    /// Whether those are the endpoint's, not the installation's.
    pub own_delays: bool,
    /// The share by which a wait may be shorter or longer.
    pub jitter: f64,
    pub retry_on: RetryOn,
    pub max_attempts: i32,
}

/// The receiver's way to say that it wants nothing more.
pub const GONE: u16 = 410;

/// However short an endpoint's own delays are, its receiver may ask for this long.
const ALWAYS_GRANTED: Duration = Duration::from_hours(2);

impl<'a> RetryPolicy<'a> {
    pub fn new(policy: &'a Policy, default_delays: &'a [Duration]) -> Self {
        Self {
            delays: policy.retry_delays.as_deref().unwrap_or(default_delays),
            own_delays: policy.retry_delays.is_some(),
            jitter: policy.retry_jitter,
            retry_on: policy.retry_on,
            max_attempts: policy.max_retries,
        }
    }

    /// `spent` counts the attempt just made. `luck` draws a number from -1 to 1.
    pub fn next_step(&self, verdict: Verdict, spent: i32, luck: impl FnOnce() -> f64) -> Step {
        let (retried, retry_after) = match verdict {
            Verdict::Answered { status: 200..=299, .. } | Verdict::Accepted => return Step::Delivered,
            Verdict::Answered { status, retry_after } => {
                let transient = matches!(status, 408 | 429 | 500..=599);
                (transient || self.retry_on == RetryOn::AnyFailure, retry_after)
            }
            Verdict::Unreachable => (true, None),
            Verdict::Forbidden => (false, None),
        };
        match self.wait(spent, retry_after.unwrap_or_default(), luck) {
            _ if !retried => Step::Failed,
            Some(wait) if spent < self.max_attempts => Step::RetryIn(wait),
            _ => Step::Expired,
        }
    }

    /// What the receiver asked for is granted up to a ceiling, and jitter never cuts into it.
    fn wait(&self, spent: i32, asked: Duration, luck: impl FnOnce() -> f64) -> Option<Duration> {
        let scheduled = *self.delays.iter().take(spent.max(1) as usize).next_back()?;
        let longest = *self.delays.iter().max()?;
        let (planned, granted) = if self.own_delays {
            (scheduled, asked.min(longest.max(ALWAYS_GRANTED)))
        } else {
            // One of the installation's delays, each of which has a queue of its own.
            let long_enough = self.delays.iter().filter(|delay| **delay >= asked.max(scheduled)).min();
            (long_enough.copied().unwrap_or(longest), asked.min(longest))
        };
        // In whole milliseconds, as it is stored, so that the ticket and the row are due together.
        let varied = planned.as_millis() as f64 * (1.0 + self.jitter * luck());
        Some(Duration::from_millis((varied as u64).max(granted.as_micros().div_ceil(1000) as u64)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const DELAYS: [Duration; 4] =
        [Duration::from_mins(1), Duration::from_mins(5), Duration::from_mins(30), Duration::from_hours(2)];
    const DEFAULT: RetryPolicy =
        RetryPolicy { delays: &DELAYS, own_delays: false, jitter: 0.0, retry_on: RetryOn::Transient, max_attempts: 5 };

    fn answered(status: u16) -> Verdict {
        Verdict::Answered { status, retry_after: None }
    }

    #[test]
    fn the_fifth_attempt_ends_the_delivery() {
        for verdict in [answered(503), answered(408), answered(429), Verdict::Unreachable] {
            let steps: Vec<Step> = (1..=4).map(|spent| DEFAULT.next_step(verdict, spent, || 1.0)).collect();
            assert_eq!(steps, DELAYS.map(Step::RetryIn));
            assert_eq!(DEFAULT.next_step(verdict, 5, || 1.0), Step::Expired);
        }
    }

    #[test]
    fn other_answers_are_retried_only_on_request() {
        let eager = RetryPolicy { retry_on: RetryOn::AnyFailure, ..DEFAULT };
        for status in [307, 400, 404] {
            assert_eq!(DEFAULT.next_step(answered(status), 1, || 1.0), Step::Failed);
            assert_eq!(eager.next_step(answered(status), 1, || 1.0), Step::RetryIn(DELAYS[0]));
        }
        assert_eq!(eager.next_step(Verdict::Forbidden, 1, || 1.0), Step::Failed);
    }

    fn delays() -> impl Strategy<Value = Vec<Duration>> {
        prop::collection::vec((1..1000u64).prop_map(Duration::from_secs), 1..6)
    }

    proptest! {
        #![proptest_config(crate::seeded!())]

        #[test]
        fn only_2xx_delivers_and_no_retry_passes_the_allowance(
            delays in delays(), status in 100..600u16, spent in 1..40, max_attempts in 1..=32,
        ) {
            let policy = RetryPolicy { delays: &delays, retry_on: RetryOn::AnyFailure, max_attempts, ..DEFAULT };
            let step = policy.next_step(answered(status), spent, || 1.0);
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
            let step = policy.next_step(Verdict::Answered { status: 429, retry_after: Some(asked) }, spent, || 1.0);
            prop_assert_eq!(step, Step::RetryIn(expected));
        }

        #[test]
        fn own_delays_wait_as_scheduled_or_as_asked_up_to_a_ceiling(
            delays in delays(), asked in (0..10_000u64).prop_map(Duration::from_secs), spent in 1..32,
        ) {
            let policy = RetryPolicy { delays: &delays, own_delays: true, max_attempts: 32, ..DEFAULT };
            let scheduled = delays[(spent as usize - 1).min(delays.len() - 1)];
            let step = policy.next_step(Verdict::Answered { status: 429, retry_after: Some(asked) }, spent, || 1.0);
            prop_assert_eq!(step, Step::RetryIn(asked.clamp(scheduled, Duration::from_hours(2))));
        }

        #[test]
        fn jitter_stays_within_its_share_and_never_cuts_into_retry_after(
            delays in delays(), own_delays: bool, jitter in 0.0..=0.5, luck in -1.0..=1.0, spent in 1..32,
            asked in prop::option::of((0..1500u64).prop_map(Duration::from_secs)),
        ) {
            let wait = |jitter, luck: f64| {
                let policy = RetryPolicy { delays: &delays, own_delays, jitter, max_attempts: 32, ..DEFAULT };
                match policy.next_step(Verdict::Answered { status: 503, retry_after: asked }, spent, || luck) {
                    Step::RetryIn(wait) => wait,
                    other => panic!("{other:?}"),
                }
            };
            let (plain, varied) = (wait(0.0, luck), wait(jitter, luck));
            prop_assert!(varied.abs_diff(plain) <= plain.mul_f64(jitter) + Duration::from_millis(1));
            prop_assert!(varied >= asked.unwrap_or_default().min(plain));
            prop_assert!(asked.is_some() || (wait(0.5, -1.0), wait(0.5, 1.0)) == (plain / 2, plain * 3 / 2));
        }
    }
}
