//! How far a standby has followed the primary's write-ahead log.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::connection::Connection;
use super::failure::{Result, StoreError};
use crate::sql;

const MOST_MARKS: usize = 256;

/// A place in the write-ahead log, in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position(i64);

impl Position {
    /// Past every commit that has been answered. It goes no further, because what is not flushed is not sent.
    pub async fn of_primary(connection: &Connection) -> Result<Self> {
        let written = sql!(i64 => "
            SELECT (CASE current_setting('synchronous_commit') WHEN 'off' THEN pg_current_wal_insert_lsn()
                    ELSE pg_current_wal_flush_lsn() END - '0/0')::bigint");
        connection.query_one(written, &[]).await.map(Self)
    }

    pub async fn of_standby(connection: &Connection) -> Result<Self> {
        let replayed = sql!(i64 => "SELECT (pg_last_wal_replay_lsn() - '0/0')::bigint WHERE pg_is_in_recovery()");
        let replayed = connection.query_opt(replayed, &[]).await?;
        replayed.map(Self).ok_or_else(|| StoreError::Unreachable("the server is not a standby".to_owned()))
    }
}

/// Where the primary was, and when. Lag is told from these alone, so no two clocks are compared and an idle primary
/// does not look like a late standby.
#[derive(Default)]
pub(super) struct Marks {
    ahead: VecDeque<(Instant, Position)>,
    reached: Option<(Instant, Position)>,
}

impl Marks {
    pub fn add(&mut self, at: Instant, primary: Position) {
        if self.ahead.len() == MOST_MARKS {
            self.ahead = self.ahead.iter().copied().step_by(2).collect();
        }
        self.ahead.push_back((at, primary));
    }

    pub fn pass(&mut self, standby: Position) {
        if let Some(last) = self.ahead.iter().rposition(|(_, mark)| *mark <= standby) {
            self.reached = self.ahead.drain(..=last).next_back();
        }
    }

    pub fn reached_within(&self, lag: Duration) -> Option<Position> {
        self.reached.filter(|(at, _)| at.elapsed() <= lag).map(|(_, position)| position)
    }

    pub fn forget_reached(&mut self) {
        self.reached = None;
    }

    /// A lower bound, until a mark has been reached.
    pub fn lag(&self) -> Duration {
        self.ahead.front().map(|oldest| self.reached.unwrap_or(*oldest).0.elapsed()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_standby_is_as_fresh_as_the_last_mark_it_passed() {
        let (mut marks, seconds) = (Marks::default(), Duration::from_secs);
        for (age, position) in [(30, 100), (20, 200), (3, 300), (0, 400)] {
            marks.add(Instant::now() - seconds(age), Position(position));
        }
        let mut after = |position| {
            marks.pass(Position(position));
            (marks.lag().as_secs() / 10, marks.reached_within(seconds(15)))
        };
        assert_eq!([after(99), after(299)], [(3, None), (2, None)]);
        assert_eq!([after(300), after(500)], [(0, Some(Position(300))), (0, Some(Position(400)))]);
    }

    #[test]
    fn a_long_stall_keeps_few_marks_and_the_oldest() {
        let mut marks = Marks::default();
        (0..10_000).for_each(|position| marks.add(Instant::now(), Position(position)));
        assert!(marks.ahead.len() <= MOST_MARKS && marks.ahead[0].1 == Position(0));
    }
}
