//! A rate limit as a log of recent starts. The limit is on when requests start, but the log is written
//! when they are claimed. So each is logged a margin late, and one that cannot start well inside that
//! margin is given back. The margin costs about 7% of the rate, and more while the database is slow.

use std::time::Duration;

use hookhaul_shared::model::{RateLimit, Time};

/// Microseconds on the database's clock by which some attempts had started, and how many. Oldest first.
pub type Starts = Vec<(i64, i64)>;

pub struct Window {
    limit: RateLimit,
    starts: Starts,
    now: i64,
    /// What the last such claim took.
    claim_time: Duration,
}

impl Window {
    pub fn new(limit: RateLimit, mut starts: Starts, now: Time, claim_time: Duration) -> Self {
        let now = now.timestamp_micros();
        starts.retain(|(started_by, _)| started_by + limit.duration_ms * 1000 > now);
        Self { limit, starts, now, claim_time }
    }

    pub fn room(&self) -> i32 {
        (self.limit.max_requests - self.starts.iter().map(|(_, count)| count).sum::<i64>()) as i32
    }

    pub fn admit(&mut self, count: i64) {
        // Rounding up to a hundredth of the span keeps the log short, however high the limit.
        let step = self.limit.duration_ms * 10;
        let started_by = (self.now + self.margin()) / step * step + step;
        match self.starts.last_mut() {
            Some((last, total)) if *last >= started_by => *total += count,
            _ => self.starts.push((started_by, count)),
        }
    }

    /// The rest of the margin is for the request to reach the receiver.
    pub fn time_to_start(&self) -> Duration {
        Duration::from_micros(self.margin() as u64 * 2 / 3)
    }

    /// None while there is room.
    pub fn wait_for_room(&self) -> Option<Duration> {
        let (oldest, _) = self.starts.first().filter(|_| self.room() <= 0)?;
        Some(Duration::from_micros((oldest + self.limit.duration_ms * 1000 - self.now).unsigned_abs()))
    }

    pub fn starts(&self) -> Starts {
        self.starts.clone()
    }

    fn margin(&self) -> i64 {
        (self.limit.duration_ms * 70).max(self.claim_time.as_micros() as i64 * 3).clamp(30_000, 2_000_000)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Claims at each step all that there is room for, and starts it as late as `lateness` says.
    fn run(limit: RateLimit, steps: impl Iterator<Item = (u64, f64, u64)>) -> Vec<Time> {
        let (mut now, mut log, mut started) = (Time::UNIX_EPOCH, Starts::new(), Vec::new());
        for (gap_ms, lateness, claim_ms) in steps {
            let claim_time = Duration::from_millis(claim_ms);
            now += Duration::from_millis(gap_ms);
            let mut window = Window::new(limit, log, now, claim_time);
            let room = window.room();
            if room > 0 {
                window.admit(room.into());
                started.extend((0..room).map(|_| now + window.time_to_start().mul_f64(lateness)));
            }
            log = window.starts();
        }
        started.sort();
        started
    }

    #[test]
    fn twenty_a_second_gives_more_than_eighteen() {
        let started = run(RateLimit { duration_ms: 1000, max_requests: 20 }, std::iter::repeat_n((1, 0.0, 5), 100_000));
        assert!((1840..=2000).contains(&started.len()), "{}", started.len());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_span_sees_more_than_the_limit(
            duration_ms in 1..3000i64,
            max_requests in 1..30i64,
            steps in prop::collection::vec((0..200u64, 0.0..=1.0, 0..100u64), 1..200),
        ) {
            let started = run(RateLimit { duration_ms, max_requests }, steps.into_iter());
            for one_too_many in started.windows(max_requests as usize + 1) {
                prop_assert!((one_too_many[max_requests as usize] - one_too_many[0]).num_milliseconds() >= duration_ms);
            }
        }
    }
}
