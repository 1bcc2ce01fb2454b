//! The one way that a delivery ends, whatever ended it.

use futures_util::try_join;
use serde_json::json;

use super::attempts::Made;
use super::delivery::Delivery;
use crate::model::{Ending, Status};
use crate::sql;
use crate::store::{NoColumns, Result, Statement, Tally, Transaction, column, outbox};

const FINISH: Statement<NoColumns> = sql!(
    "
    WITH tallied AS (INSERT INTO tallies (changes) VALUES ($13))
    INSERT INTO finished (id, app_id, endpoint_id, event_name, attempt_number, status, reason,
                          started_at, response_time_ms, http_status, url, answer)
    SELECT unnest($1::uuid[]), unnest($2::uuid[]), unnest($3::uuid[]), unnest($4::text[]), unnest($5::integer[]),
           unnest($6::text[]), unnest($7::text[]), unnest($8::timestamptz[]), unnest($9::integer[]), unnest($10::integer[]),
           unnest($11::text[]), unnest($12::bytea[])"
);

pub(super) async fn finish(transaction: &Transaction, endings: &[(&Delivery, &Ending)], tally: Tally) -> Result<()> {
    finish_with(transaction, endings, &[], tally).await
}

/// The deliveries have been taken out of `work` in this transaction. `tally` is saved with them, and so is
/// the attempt at the same place in `folded`, which may be shorter.
pub(super) async fn finish_with(
    transaction: &Transaction,
    endings: &[(&Delivery, &Ending)],
    folded: &[Made<'_>],
    mut tally: Tally,
) -> Result<()> {
    let (mut failing, mut expired) = (Vec::new(), Vec::new());
    for (delivery, ending) in endings {
        tally.of(delivery.app_id, delivery.endpoint_id, delivery.id.event()).count_ending(ending, 1);
        if **ending != Ending::Delivered && ![Ending::event_erased(), Ending::cancelled()].contains(ending) {
            failing.push(delivery.endpoint_id);
        }
        if ending.status() == Status::Expired {
            let payload = json!({
                "delivery_id": delivery.id,
                "endpoint_id": delivery.endpoint_id,
                "event_id": delivery.id.event(),
                "event_name": delivery.event_name,
                "attempt_number": delivery.attempt_number,
                "reason": ending.reason(),
            });
            expired.push((delivery.app_id, payload));
        }
    }
    let insert = async {
        transaction
            .execute(
                FINISH,
                &[
                    &column(endings, |(delivery, _)| delivery.id),
                    &column(endings, |(delivery, _)| delivery.app_id),
                    &column(endings, |(delivery, _)| delivery.endpoint_id),
                    &column(endings, |(delivery, _)| &delivery.event_name),
                    &column(endings, |(delivery, _)| delivery.attempt_number),
                    &column(endings, |(_, ending)| ending.status()),
                    &column(endings, |(_, ending)| ending.reason()),
                    &column(folded, |made| made.attempt.started_at),
                    &column(folded, |made| made.attempt.response_time_ms),
                    &column(folded, |made| made.attempt.http_status),
                    &column(folded, |made| &made.attempt.url),
                    &column(folded, Made::answer),
                    &tally.changes(),
                ],
            )
            .await
    };
    let news = outbox::raise(transaction, "delivery.expired", &expired);
    try_join!(insert, outbox::notify_failing(transaction, &failing), news).map(drop)
}
