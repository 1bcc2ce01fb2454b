//! Reads the counts for a period from as few rollups as cover it exactly: whole days, then whole hours,
//! then minutes at its edges.

use hookhaul_shared::model::{Counts, EndpointId, Span, Time};
use hookhaul_shared::store::{Json, Statement};
use hookhaul_shared::{row, sql};

use crate::access::OpenApp;
use hookhaul_shared::error::Result;

row! {
    pub struct Rollup {
        pub endpoint_id: EndpointId,
        pub starts_at: Time,
        pub counts: Json<Counts>,
    }
}

/// The runs of rollups that cover a period, as columns for `unnest`.
pub struct Pieces {
    pub spans: Vec<Span>,
    pub starts: Vec<Time>,
    pub ends: Vec<Time>,
}

impl Pieces {
    /// Every minute that the period touches counts whole. No rollup is longer than `longest`.
    pub fn of((start, end): (Time, Time), longest: Span) -> Self {
        let spans: Vec<Span> = Span::ALL.iter().copied().filter(|span| *span <= longest).collect();
        let (spans, starts, ends) =
            cover(Span::Minute.floor(start), ceiling(Span::Minute, end), &spans).into_iter().collect();
        Self { spans, starts, ends }
    }
}

pub async fn read(app: &OpenApp, endpoints: &[EndpointId], period: (Time, Time), longest: Span) -> Result<Vec<Rollup>> {
    const READ: Statement<Rollup> = sql!(Rollup => "
        SELECT endpoint_id, starts_at, counts FROM unnest($2::uuid[]) AS endpoint
        CROSS JOIN unnest($3::text[], $4::timestamptz[], $5::timestamptz[]) AS piece (span, since, before)
        CROSS JOIN LATERAL (
            SELECT endpoint_id, starts_at, counts FROM rollups
            WHERE app_id = $1 AND endpoint_id = endpoint AND span = piece.span AND starts_at >= since AND starts_at < before
            OFFSET 0) AS rollup");
    let Pieces { spans, starts, ends } = Pieces::of(period, longest);
    Ok(app.database.report().await.query(READ, &[&app.id, &endpoints, &spans, &starts, &ends]).await?)
}

pub async fn total(app: &OpenApp, endpoint: EndpointId, period: (Time, Time)) -> Result<Counts> {
    let mut total = Counts::default();
    read(app, &[endpoint], period, Span::Day).await?.iter().for_each(|rollup| total.add(&rollup.counts.0));
    Ok(total)
}

fn ceiling(span: Span, time: Time) -> Time {
    if span.floor(time) == time { time } else { span.floor(time) + span.length() }
}

/// `spans` are shortest first.
fn cover(start: Time, end: Time, spans: &[Span]) -> Vec<(Span, Time, Time)> {
    let Some((&span, shorter)) = spans.split_last().filter(|_| start < end) else { return Vec::new() };
    let (first, last) = (ceiling(span, start), span.floor(end));
    if first >= last {
        return cover(start, end, shorter);
    }
    [cover(start, first, shorter), vec![(span, first, last)], cover(last, end, shorter)].concat()
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(hookhaul_shared::seeded!())]

        #[test]
        fn a_few_aligned_pieces_cover_the_period_once(start in 0..10_000i64, length in 0..10_000i64) {
            let [start, end] = [start, start + length].map(|minutes| Time::UNIX_EPOCH + TimeDelta::minutes(minutes));
            let (pieces, mut reached) = (cover(start, end, Span::ALL), start);
            prop_assert!(pieces.len() <= 5);
            for (span, since, before) in pieces {
                prop_assert_eq!((since, span.floor(since), span.floor(before)), (reached, since, before));
                reached = before;
            }
            prop_assert_eq!(reached, end);
        }
    }
}
