//! An attempt's outcome is written: the row leaves `work` if its lease still holds, and then either
//! comes back with a later due time or is finished.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::try_join;

use super::attempts::{self, Made};
use super::delivery::Delivery;
use super::finish::finish_with;
use super::lease::{HELD, Lease};
use crate::model::{Attempt, DeliveryId, Ending, Time};
use crate::settings::KeepAnswers;
use crate::store::{NoColumns, Result, Statement, Tally, Transaction, column, format};
use crate::svix::news::{self, News};
use crate::{row, sql};

#[derive(Debug, Clone)]
pub enum Next {
    RetryIn(Duration),
    /// Back to its old place in line, where it was due at this time.
    Return(Time),
    End(Ending),
}

pub struct Settlement {
    /// With this attempt counted.
    pub delivery: Delivery,
    /// None if there was nothing left to send.
    pub attempt: Option<Attempt>,
    pub next: Next,
}

row! {
    struct Taken {
        ids: Vec<DeliveryId>,
        tokens: Vec<i64>,
        now: Time,
    }
}

/// Returns the leases that still held, and the database's time. Each must then be settled.
pub async fn take_leased(transaction: &Transaction, leases: &[Lease]) -> Result<(HashSet<Lease>, Time)> {
    const TAKE: Statement<Taken> = sql!(Taken => "WITH taken AS (DELETE FROM work WHERE ",
        HELD,
        " RETURNING id, lease) SELECT coalesce(array_agg(id), '{}') AS ids, coalesce(array_agg(lease), '{}') AS tokens, now() FROM taken");
    let (ids, tokens) = Lease::columns(leases);
    let Taken { ids, tokens, now } = transaction.query_one(TAKE, &[&ids, &tokens]).await?;
    Ok((std::iter::zip(ids, tokens).map(|(delivery, token)| Lease { delivery, token }).collect(), now))
}

pub async fn settle(transaction: &Transaction, settlements: &[&Settlement], keep: KeepAnswers) -> Result<()> {
    let (mut tally, is_finished) = (Tally::default(), format::seen_finished());
    let (mut folded, mut separate, mut retries, mut endings) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for Settlement { delivery, attempt, next } in settlements.iter().copied() {
        if let Some(attempt) = attempt {
            tally.of(delivery.app_id, delivery.endpoint_id, delivery.id.event()).count_attempt(attempt);
            let made = Made::new(delivery, attempt, keep);
            if is_finished && made.is_first_time_success() {
                folded.push(made);
                continue;
            }
            separate.push(made);
        }
        match next {
            Next::RetryIn(wait) => retries.push((delivery, *wait, None)),
            Next::Return(due_at) => retries.push((delivery, Duration::ZERO, Some(*due_at))),
            Next::End(ending) => endings.push((delivery, ending)),
        }
    }
    endings.splice(..0, folded.iter().map(|made| (made.delivery, &Ending::Delivered)));
    let news: Vec<News> = settlements.iter().copied().filter_map(News::of_attempt).collect();
    let written = try_join!(
        news::raise(transaction, &news),
        attempts::insert(transaction, &separate, is_finished),
        reschedule(transaction, &retries),
        finish_with(transaction, &endings, &folded, tally)
    );
    written.map(drop)
}

async fn reschedule(transaction: &Transaction, retries: &[(&Delivery, Duration, Option<Time>)]) -> Result<()> {
    const RESCHEDULE: Statement<NoColumns> = sql!("
        INSERT INTO work (id, app_id, endpoint_id, event_name, payload_bytes, attempt_number, attempts_spent, event_id, due_at, awaits_retry)
        SELECT id, app, endpoint, name, bytes, number, spent, event_of(id), coalesce(place, now() + wait_ms * interval '1 millisecond'), place IS NULL
        FROM unnest($1::uuid[], $2::uuid[], $3::uuid[], $4::text[], $5::integer[], $6::integer[], $7::integer[], $8::bigint[], $9::timestamptz[])
            AS retry (id, app, endpoint, name, bytes, number, spent, wait_ms, place)");
    if retries.is_empty() {
        return Ok(());
    }
    transaction
        .execute(
            RESCHEDULE,
            &[
                &column(retries, |(delivery, ..)| delivery.id),
                &column(retries, |(delivery, ..)| delivery.app_id),
                &column(retries, |(delivery, ..)| delivery.endpoint_id),
                &column(retries, |(delivery, ..)| &delivery.event_name),
                &column(retries, |(delivery, ..)| delivery.payload_bytes),
                &column(retries, |(delivery, ..)| delivery.attempt_number),
                &column(retries, |(delivery, ..)| delivery.attempts_spent),
                &column(retries, |(_, wait, _)| wait.as_millis() as i64),
                &column(retries, |(.., place)| place),
            ],
        )
        .await
        .map(drop)
}
