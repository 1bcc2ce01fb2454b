//! Keeping and giving back the right to a delivery.

use std::time::Duration;

use crate::model::DeliveryId;
use crate::sql;
use crate::store::{Connection, NoColumns, Result, Statement, column};

/// How long a dead dispatcher's work stays its own.
pub const LEASE: Duration = Duration::from_secs(10);

/// Each claim draws a new token, so the holder of a lost lease can change nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lease {
    pub delivery: DeliveryId,
    pub token: i64,
}

/// Matches the rows still held under `$1` and `$2` of `Lease::columns`. `width_bucket` is a binary
/// search, here for the row's place in the sorted ids.
pub(super) const HELD: &str = "id = ANY($1::uuid[]) AND lease = ($2::bigint[])[width_bucket(id, $1)]";

impl Lease {
    /// Of two leases on one delivery the later in `leases` counts.
    pub(super) fn columns(leases: &[Self]) -> (Vec<DeliveryId>, Vec<i64>) {
        let mut sorted = leases.to_vec();
        sorted.sort_by_key(|lease| lease.delivery);
        sorted.iter().map(|lease| (lease.delivery, lease.token)).unzip()
    }
}

/// A locked row is being settled, and needs no more time.
pub async fn renew(connection: &Connection, leases: &[Lease]) -> Result<()> {
    const RENEW: Statement<NoColumns> = sql!(
        "UPDATE work SET lease_until = now() + make_interval(secs => $3)
         WHERE id = ANY(ARRAY(SELECT id FROM work WHERE ",
        HELD,
        " FOR UPDATE SKIP LOCKED))"
    );
    let (ids, tokens) = Lease::columns(leases);
    connection.execute(RENEW, &[&ids, &tokens, &LEASE.as_secs_f64()]).await.map(drop)
}

/// Gives deliveries back unattempted, in their old place in line.
pub async fn release(connection: &Connection, leases: &[Lease]) -> Result<()> {
    const RELEASE: Statement<NoColumns> = sql!("UPDATE work SET lease = NULL, lease_until = NULL WHERE ", HELD);
    let (ids, tokens) = Lease::columns(leases);
    connection.execute(RELEASE, &[&ids, &tokens]).await.map(drop)
}

/// The same for those that are known not to have started. Each comes with the time at which a rate limit counted
/// it, if one did, and no longer counts: or a slow claim could cost an endpoint its one request of the hour.
pub async fn release_unstarted(connection: &Connection, leases: &[(Lease, Option<i64>)]) -> Result<()> {
    const RELEASE: Statement<NoColumns> = sql!(
        "WITH released AS (UPDATE work SET lease = NULL, lease_until = NULL WHERE ", HELD, "
                           RETURNING endpoint_id AS endpoint, ($3::bigint[])[width_bucket(id, $1)] AS counted_at)
         UPDATE limit_ledgers SET recent_starts = rate_refund(recent_starts, ARRAY(SELECT counted_at FROM released WHERE endpoint = endpoint_id))
         WHERE endpoint_id = ANY(ARRAY(SELECT endpoint FROM released WHERE counted_at IS NOT NULL))");
    let mut sorted = leases.to_vec();
    sorted.sort_by_key(|(lease, _)| lease.delivery);
    let (ids, tokens) = Lease::columns(&column(&sorted, |(lease, _)| *lease));
    connection.execute(RELEASE, &[&ids, &tokens, &column(&sorted, |(_, counted_at)| counted_at)]).await.map(drop)
}
