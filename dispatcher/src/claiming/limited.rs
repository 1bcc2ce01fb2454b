//! The claim for endpoints with limits.
//!
//! A rate limit is on when requests start, but they are counted when they are claimed. So each is counted a
//! margin late, and one that cannot start well inside that margin is given back. The margin costs about 6% of
//! the rate, and more while the database is slow.

use std::time::Duration;

use hookhaul_shared::model::{RateLimit, Time};
use hookhaul_shared::store::transitions::{self, Claimant, LimitedAsk, Then};
use hookhaul_shared::store::{self, Connection};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::turn::{FRESH_FOR, Turn, distribute};
use crate::leases::Leases;

/// What recent claims took, which the next must leave time for. It rises at once and falls slowly.
#[derive(Default)]
pub struct ClaimTime(Mutex<Duration>);

impl ClaimTime {
    fn note(&self, took: Duration) {
        let mut recent = self.0.lock();
        *recent = took.max((*recent * 3 + took) / 4);
    }
}

fn margin(rate: RateLimit, claim_time: Duration) -> Duration {
    let share = Duration::from_micros(rate.duration_ms.unsigned_abs() * 60);
    share.max(claim_time * 2).clamp(Duration::from_millis(30), Duration::from_secs(2))
}

/// The rest of the margin is for the request to reach the receiver.
fn time_to_start(margin: Duration) -> Duration {
    (margin * 3 / 4).min(FRESH_FOR)
}

pub async fn claim(
    connection: Connection,
    leases: &Leases,
    claim_time: &ClaimTime,
    turns: &mut [&mut Turn],
) -> store::Result<()> {
    turns.sort_unstable_by_key(|turn| turn.endpoint);
    let expected = *claim_time.0.lock();
    let margin_of = |turn: &Turn| Some(margin(turn.target.as_ref()?.limits.rate?, expected));
    let asks = turns.iter().filter_map(|turn| {
        let (limits, margin) = (turn.target.as_ref()?.limits, margin_of(turn).unwrap_or_default());
        Some(LimitedAsk { ask: turn.ask()?, limits, margin, answers: &turn.answers })
    });
    let asks: Vec<LimitedAsk> = asks.collect();
    let asked_at = Instant::now();
    let (claim, next_turns) = transitions::claim_limited(&connection, Claimant::Dispatcher, &asks).await?;
    drop(connection);
    if !claim.claimed.is_empty() {
        claim_time.note(asked_at.elapsed());
    }

    let cursors: Vec<Option<Time>> = turns.iter().map(|turn| turn.due_from).collect();
    distribute(leases, claim, turns, |turn| asked_at + margin_of(turn).map_or(FRESH_FOR, time_to_start));
    // A lane held back by concurrency or order needs no timer: whoever finishes an attempt claims next.
    for (turn, cursor) in turns.iter_mut().zip(cursors) {
        if turn.target.is_none() {
            // If its limits are gone, so is the ledger's memory of where its work begins.
            turn.due_from = Some(Time::UNIX_EPOCH);
        } else if let Some(then) = next_turns.get(&turn.endpoint) {
            turn.due_from = turn.jobs.last().map(|job| job.lease.ticket.due_at).or(cursor);
            if let Then::After(pause) = then {
                turn.paused_until = Some(asked_at + *pause);
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_margin_leaves_time_for_a_slow_claim_and_for_the_request() {
        for (duration_ms, claim_ms) in [(1, 0), (1000, 5), (1000, 400), (86_400_000, 5)] {
            let claim_time = Duration::from_millis(claim_ms);
            let margin = margin(RateLimit { duration_ms, max_requests: 1 }, claim_time);
            assert!(claim_time < time_to_start(margin) && time_to_start(margin) < margin);
        }
    }
}
