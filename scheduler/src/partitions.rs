//! Keeps history's partitions made ahead of their time, and drops each whole once all of it is past `RETENTION`.

use std::time::Duration;

use chrono::{DurationRound, TimeDelta};
use hookhaul_shared::context::Context;
use hookhaul_shared::model::Time;
use hookhaul_shared::sql;
use hookhaul_shared::store::partitions::{self, Partition, State, Upkeep};
use hookhaul_shared::store::{Statement, format};
use tokio::time::sleep;

use crate::chores::Progress;
use crate::metrics::METRICS;

/// A slow disk's, for telling how long it takes to check that a span is free.
const SCANNED_A_SECOND: i64 = 20 << 20;
const WORTH_RENEWING: i64 = 64 << 20;

const BYTES_IN_THE_REST: Statement<i64> = sql!(i64 => "
    SELECT coalesce(sum(pg_relation_size(relid)), 0)::bigint
    FROM history_tables, pg_partition_tree(to_regclass(name || '_rest'))");

/// Most of what it holds is gone, as that of format 1 is one `RETENTION` after the upgrade.
const REST_IS_HOLLOW: Statement<bool> =
    sql!(bool => "SELECT pg_stat_get_live_tuples(to_regclass('events_rest')) <= 2000");

/// A tenth of the retention, in whole seconds.
pub fn width(retention: Duration) -> TimeDelta {
    TimeDelta::seconds((retention.as_secs() as i64 / 10).max(1))
}

pub fn period(retention: Duration) -> Duration {
    (retention / 20).clamp(Duration::from_millis(500), Duration::from_secs(10))
}

pub async fn keep_up(context: &Context) -> anyhow::Result<Progress> {
    if !format::seen_finished() {
        return Ok(Progress::Done);
    }
    let (database, retention) = (&context.database, context.settings.retention);
    let (now, all) = (database.now().await?, partitions::list(database).await?);
    let (width, cutoff, rest_bytes) =
        (width(retention), now - retention, database.query_one(BYTES_IN_THE_REST, &[]).await?);
    METRICS.partitions_ahead.set(all.iter().filter(|it| it.state == State::Ready && it.starts_at > now).count() as i64);

    // No row may come into the span while it is being checked, unless there is nothing to check.
    let soonest = now + TimeDelta::seconds(if rest_bytes == 0 { -1 } else { 2 + rest_bytes / SCANNED_A_SECOND });
    let (is_planned, wanted) = (all.iter().any(|it| it.state == State::Planned), next_span(&all, soonest, width));
    // One that was made for a longer retention, and is yet to be used, would keep its rows for too long.
    let too_wide = |it: &Partition| it.starts_at > soonest && it.ends_at - it.starts_at > width * 2;
    let unwanted: Vec<Partition> = all.iter().copied().filter(|it| it.ends_at <= cutoff || too_wide(it)).collect();
    let renews = rest_bytes > WORTH_RENEWING && database.query_one(REST_IS_HOLLOW, &[]).await?;
    if !is_planned && wanted.is_none() && unwanted.is_empty() && !renews {
        return Ok(Progress::Done);
    }

    let upkeep = Upkeep::connect(&context.settings.database).await?;
    let mut went_well = true;
    if let Some((starts_at, ends_at)) = wanted.filter(|_| !is_planned) {
        went_well = upkeep.plan(starts_at, ends_at).await?;
    }
    if is_planned || wanted.is_some() {
        went_well &= upkeep.attach().await?;
    }
    for partition in unwanted {
        went_well &= upkeep.drop(partition, cutoff).await?;
    }
    if renews {
        upkeep.renew_rest().await?;
    }
    if !went_well {
        // Each try holds the others up for a moment.
        sleep(period(retention).min(Duration::from_secs(2))).await;
    }
    Ok(Progress::more_if(!went_well || wanted.is_some()))
}

/// The first span from `soonest` on that no partition covers, unless it is further off than two of them.
fn next_span(all: &[Partition], soonest: Time, width: TimeDelta) -> Option<(Time, Time)> {
    let mut start = soonest.duration_trunc(TimeDelta::seconds(1)).ok()?;
    let mut end = start + width;
    for partition in all {
        if partition.starts_at > start {
            end = end.min(partition.starts_at);
            break;
        }
        start = start.max(partition.ends_at);
        end = start + width;
    }
    (start < soonest + width * 2).then_some((start, end))
}

/// The spans before `cutoff` whose rows must be deleted one by one: those that no partition covers, and all that is
/// overdue because its partition is too wide, or holds too many stragglers.
pub fn left_to_deletes(all: &[Partition], cutoff: Time, width: TimeDelta) -> Vec<(Time, Time)> {
    let overdue = cutoff - (width * 2).max(TimeDelta::seconds(10));
    let (mut spans, mut start) = (Vec::new(), Time::UNIX_EPOCH);
    for partition in all.iter().filter(|it| it.state == State::Ready && it.ends_at > overdue) {
        spans.push((start, partition.starts_at.max(overdue).min(cutoff)));
        start = partition.ends_at;
    }
    spans.push((start, cutoff));
    spans.retain(|(start, end)| start < end);
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    const WIDTH: TimeDelta = TimeDelta::seconds(10);

    fn at(second: i64) -> Time {
        Time::UNIX_EPOCH + TimeDelta::seconds(second)
    }

    fn ready(spans: &[(i64, i64)]) -> Vec<Partition> {
        let ready =
            |&(start, end)| Partition { number: 0, starts_at: at(start), ends_at: at(end), state: State::Ready };
        spans.iter().map(ready).collect()
    }

    #[test]
    fn partitions_follow_each_other_and_fill_gaps_but_not_the_past() {
        let next = |spans, now| next_span(&ready(spans), at(now), WIDTH);
        assert_eq!(next(&[(100, 110), (110, 120)], 105), Some((at(120), at(130))));
        assert_eq!(next(&[(100, 110), (110, 120), (120, 130)], 105), None);
        assert_eq!(next(&[(100, 110)], 5000), Some((at(5000), at(5010))));
        assert_eq!(next(&[(100, 110), (114, 124)], 105), Some((at(110), at(114))));
    }

    #[test]
    fn rows_are_deleted_only_outside_partitions_or_when_overdue() {
        let left = |spans, cutoff| left_to_deletes(&ready(spans), at(cutoff), WIDTH);
        assert_eq!(left(&[], 500), [(at(0), at(500))]);
        assert_eq!(left(&[(495, 505), (505, 515)], 500), [(at(0), at(495))]);
        assert_eq!(left(&[(485, 490), (498, 508)], 500), [(at(0), at(485)), (at(490), at(498))]);
        assert_eq!(left(&[(100, 900)], 500), [(at(0), at(480))]);
    }
}
