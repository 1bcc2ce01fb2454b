//! The claim for endpoints with limits, many in one round trip. The rules are in `V2__limits.sql`.

use std::collections::HashMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::claim::{Ask, Claim, Content, Found, WITH_CONTENT};
use super::lease::{LEASE, Lease};
use super::settle::Settlement;
use crate::model::{Attempt, DeliveryId, EndpointId, Limits, OrderBy};
use crate::sealing::random_bytes;
use crate::store::{Connection, Json, Result, Statement, column};
use crate::{row, sql};

pub struct LimitedAsk<'a> {
    pub ask: Ask,
    pub limits: Limits,
    /// How long after the claim its attempts count as having started, against a rate limit.
    pub margin: Duration,
    pub answers: &'a [Answer],
}

/// Who is claiming.
#[derive(Debug, Clone, Copy)]
pub enum Claimant {
    Dispatcher,
    /// It renews nothing, so its leases last for as long as it has to acknowledge.
    Poller {
        timeout: Duration,
    },
}

/// How many of an endpoint's deliveries its pollers may hold at once.
const MOST_POLLED: i32 = 10_000;

impl Claimant {
    /// A `run` is many at once in their order, and nothing more while any of them is out.
    fn order(self, limits: Limits) -> Option<&'static str> {
        let takes_many = limits.batch.is_some() || matches!(self, Self::Poller { .. });
        let by = limits.ordered.then_some(limits.order_by)?;
        Some(if takes_many && by == OrderBy::Endpoint { "run" } else { by.as_str() })
    }

    /// A poller always has one, so that the ledger lists what it holds.
    fn concurrency(self, limits: Limits) -> Option<i32> {
        match self {
            Self::Dispatcher => limits.concurrency(),
            Self::Poller { .. } => limits.max_concurrency.or(Some(MOST_POLLED)),
        }
    }

    fn lease(self) -> Duration {
        match self {
            Self::Dispatcher => LEASE,
            Self::Poller { timeout } => timeout,
        }
    }
}

/// An attempt that is over but not yet recorded, and so need not keep the next one waiting.
#[derive(Debug, Clone)]
pub struct Answer {
    pub lease: Lease,
    pub delivered: Option<Box<Success>>,
}

/// Enough to record a delivery by, should its dispatcher be lost. It holds nothing that the receiver wrote.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Success {
    number: i32,
    attempt: Attempt,
}

impl Success {
    pub fn of(settlement: &Settlement) -> Option<Self> {
        let attempt = settlement.attempt.as_ref().filter(|attempt| attempt.succeeded())?;
        let attempt = Attempt { response_headers: None, response_body: None, request: None, ..attempt.clone() };
        Some(Self { number: settlement.delivery.attempt_number, attempt })
    }
}

/// When an endpoint should ask again, even if it got less than it asked for.
#[derive(Debug, Clone, Copy)]
pub enum Then {
    AtOnce,
    /// Counted from when the claim was sent.
    After(Duration),
}

row! {
    /// An endpoint's turn, once for each delivery that it leased, or once without any.
    struct Turn {
        stale: bool,
        too_big: Option<i32>,
        more: bool,
        pause_seconds: Option<f64>,
        counted_at: Option<i64>,
        unrecorded: Option<Json<Success>>,
        ..found: Found,
    }
}

/// Unlike a claim without limits it waits for the disk, or a crash could let a limit be passed.
const CLAIM: Statement<Turn> = sql!(Turn => "
    WITH turn AS MATERIALIZED (
        SELECT endpoint, turn.*
        FROM unnest($1::uuid[], $2::uuid[], $3::bigint[], $4::timestamptz[], $5::integer[], $6::bigint[],
                    $7::text[], $8::integer[], $9::bigint[], $10::bigint[], $11::bigint[], $17::integer[], $18::integer[])
            AS ask (endpoint, app, version, due_from, slots, bytes, order_by, concurrency, max_requests, span, margin, batch_size, batch_wait_ms)
        CROSS JOIN LATERAL claim_limited(
            endpoint, app, version, due_from, slots, bytes, order_by, concurrency, max_requests, span, margin, batch_size, batch_wait_ms,
            (SELECT coalesce(jsonb_object_agg(delivery, answer), '{}')
             FROM unnest($12::uuid[], $13::uuid[], $14::jsonb[]) AS answered (owner, delivery, answer) WHERE owner = endpoint),
            $15, now() + make_interval(secs => $16)) AS turn)
    SELECT endpoint AS endpoint_id, stale, too_big, more, extract(epoch FROM paused_until - now())::float8 AS pause_seconds,
           counted_at, id, app_id, event_name, payload_bytes, attempt_number, attempts_spent, due_at,
           CASE WHEN (delivered -> id::text -> 'number')::integer = attempt_number + 1 THEN delivered -> id::text END AS unrecorded,
           content.*
    FROM (SELECT endpoint, stale, too_big, more, paused_until, counted_at, delivered, one.*,
                 id IS NOT NULL AND row_number() OVER (PARTITION BY event_id) = 1 AS needs_content
          FROM turn LEFT JOIN LATERAL unnest(turn.leased) AS one ON true) AS leased", WITH_CONTENT, "
    WHERE (SELECT bool_or(turn.leased IS NOT NULL) FROM turn) OR (SELECT set_config('synchronous_commit', 'off', true)) IS NOT NULL");

/// The asks are in the order of their endpoints, in which first claims may wait for each other.
pub async fn claim_limited(
    connection: &Connection,
    claimant: Claimant,
    asks: &[LimitedAsk<'_>],
) -> Result<(Claim, HashMap<EndpointId, Then>)> {
    let token = i64::from_le_bytes(random_bytes());
    let answers: Vec<(EndpointId, &Answer)> =
        asks.iter().flat_map(|it| it.answers.iter().map(|answer| (it.ask.endpoint, answer))).collect();
    let turns = connection
        .query(
            CLAIM,
            &[
                &column(asks, |it| it.ask.endpoint),
                &column(asks, |it| it.ask.app),
                &column(asks, |it| it.ask.config_version),
                &column(asks, |it| it.ask.due_from),
                &column(asks, |it| it.ask.slots),
                &column(asks, |it| it.ask.bytes),
                &column(asks, |it| claimant.order(it.limits)),
                &column(asks, |it| claimant.concurrency(it.limits)),
                &column(asks, |it| it.limits.rate.map(|rate| rate.max_requests)),
                &column(asks, |it| it.limits.rate.map(|rate| rate.duration_ms * 1000)),
                &column(asks, |it| it.margin.as_micros() as i64),
                &column(&answers, |(endpoint, _)| endpoint),
                &column(&answers, |(_, answer)| answer.lease.delivery),
                &column(&answers, |(_, answer)| json!({ "lease": answer.lease.token, "delivered": answer.delivered })),
                &token,
                &claimant.lease().as_secs_f64(),
                &column(asks, |it| it.limits.batch.map(|batch| batch.max_events)),
                &column(asks, |it| it.limits.batch.map(|batch| batch.max_wait_ms)),
            ],
        )
        .await?;

    let (mut claim, mut next_turns) = (Claim::default(), HashMap::new());
    for Turn { stale, too_big, more, pause_seconds, counted_at, unrecorded, found } in turns {
        let endpoint = found.endpoint_id;
        let pause = pause_seconds.map(|seconds| Duration::try_from_secs_f64(seconds).unwrap_or_default());
        next_turns.extend(pause.map(Then::After).or(more.then_some(Then::AtOnce)).map(|then| (endpoint, then)));
        claim.stale.extend(stale.then_some(endpoint));
        claim.too_big.extend(too_big.map(|bytes| (endpoint, bytes)));
        claim.counted_at.extend(counted_at.map(|time| (endpoint, time)));
        claim.unrecorded.extend(found.id.zip(unrecorded).map(|(id, success)| (id, success.0.attempt)));
        claim.add(found, token);
    }
    read_late_payloads(connection, &mut claim).await?;
    Ok((claim, next_turns))
}

row! {
    struct Payload {
        id: DeliveryId,
        ..content: Content,
    }
}

/// The function can lease what was committed after the statement around it began, whose payload that cannot see.
async fn read_late_payloads(connection: &Connection, claim: &mut Claim) -> Result<()> {
    const READ: Statement<Payload> = sql!(Payload => "
        SELECT id, content.* FROM (SELECT *, true AS needs_content FROM work WHERE id = ANY($1)) AS leased", WITH_CONTENT);
    let ids = claim.claimed.iter().map(|claimed| claimed.delivery.id);
    let missing: Vec<DeliveryId> = ids.filter(|id| !claim.contents.contains_key(&id.event())).collect();
    if !missing.is_empty() {
        let read = connection.query(READ, &[&missing]).await?;
        let kept = read.into_iter().filter(|row| row.content.payload.is_some());
        claim.contents.extend(kept.map(|row| (row.id.event(), row.content)));
    }
    Ok(())
}
