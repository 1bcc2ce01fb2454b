//! What pollers hold is taken out of `work` to be settled: because they acknowledge it, or have let the time pass.

use super::delivery::{DELIVERY, Delivery};
use crate::model::{EndpointId, Time};
use crate::store::{Connection, Result, Statement, Transaction};
use crate::{row, sql};

row! {
    pub struct Polled {
        pub is_acknowledged: bool,
        pub due_at: Time,
        pub lease_until: Time,
        pub now: Time,
        ..pub delivery: Delivery,
    }
}

/// Of the endpoint `$1`, with `$2` as the token of the claim that is acknowledged.
const IS_OVER: &str = "
    id = ANY((SELECT in_flight FROM limit_ledgers WHERE endpoint_id = $1)::uuid[]) AND (lease = $2 OR lease_until < now())";

/// Whether `take_polled` would find anything with no acknowledgement. That spares an idle poll a transaction.
pub async fn any_poll_has_lapsed(connection: &Connection, endpoint: EndpointId) -> Result<bool> {
    const ANY: Statement<bool> = sql!(bool => "SELECT EXISTS (SELECT FROM work WHERE ", IS_OVER, ")");
    connection.query_one(ANY, &[&endpoint, &None::<i64>]).await
}

/// An acknowledgement counts even if it is late, until another poll has come. Each must then be settled.
pub async fn take_polled(
    transaction: &Transaction,
    endpoint: EndpointId,
    acknowledged: Option<i64>,
) -> Result<Vec<Polled>> {
    const TAKE: Statement<Polled> = sql!(Polled => "
        DELETE FROM work WHERE id = ANY(ARRAY(SELECT id FROM work WHERE ", IS_OVER, " ORDER BY id FOR UPDATE))
        RETURNING lease IS NOT DISTINCT FROM $2 AS is_acknowledged, due_at, lease_until, now(), ", DELIVERY);
    transaction.query(TAKE, &[&endpoint, &acknowledged]).await
}
