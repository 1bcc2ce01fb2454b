//! How an attempt is stored. Format 2 packs its answer, and keeps a first one that succeeded in its delivery's row.

use super::delivery::Delivery;
use crate::advice::SCRIPT_FAILED;
use crate::model::{AppId, Attempt, EventId};
use crate::settings::KeepAnswers;
use crate::sql;
use crate::store::check::ONCE_FINISHED;
use crate::store::packing::pack_answer;
use crate::store::{NoColumns, Result, Statement, Transaction, column};

pub struct Made<'a> {
    pub delivery: &'a Delivery,
    pub attempt: &'a Attempt,
    keeps_answer: bool,
}

impl<'a> Made<'a> {
    pub fn new(delivery: &'a Delivery, attempt: &'a Attempt, keep: KeepAnswers) -> Self {
        Self { delivery, attempt, keeps_answer: keep == KeepAnswers::All || !attempt.succeeded() }
    }

    pub fn is_first_time_success(&self) -> bool {
        self.delivery.attempt_number == 1
            && self.attempt.succeeded()
            && self.attempt.error.is_none()
            && !self.is_manual()
    }

    /// The first after a retry or a replay was asked for.
    fn is_manual(&self) -> bool {
        self.delivery.is_single_attempt() || self.delivery.attempts_spent == 1 && self.delivery.attempt_number > 1
    }

    fn kept(&self, part: &'a Option<String>) -> Option<&'a str> {
        part.as_deref().filter(|_| self.keeps_answer)
    }

    pub fn answer(&self) -> Option<Vec<u8>> {
        let (headers, body) = (self.kept(&self.attempt.response_headers), self.kept(&self.attempt.response_body));
        let request = self.attempt.request.as_deref();
        (headers.or(body).is_some() || request.is_some())
            .then(|| pack_answer(headers.unwrap_or_default(), body.unwrap_or_default(), request))
    }
}

const COLUMNS: &str = "INSERT INTO attempts (delivery_id, number, started_at, response_time_ms, http_status, error, ";
const VALUES: &str =
    ") SELECT * FROM unnest($1::uuid[], $2::integer[], $3::timestamptz[], $4::integer[], $5::integer[], $6::text[], ";
const AS_FORMAT_1: Statement<NoColumns> =
    sql!(COLUMNS, "response_headers, response_body", VALUES, "$7::text[], $8::text[])");
const AS_FORMAT_2: Statement<NoColumns> =
    sql!(ONCE_FINISHED, COLUMNS, "manual, url, answer", VALUES, "$7::boolean[], $8::text[], $9::bytea[])");

pub async fn insert(transaction: &Transaction, made: &[Made<'_>], is_finished: bool) -> Result<()> {
    if made.is_empty() {
        return Ok(());
    }
    let (ids, numbers) = (column(made, |it| it.delivery.id), column(made, |it| it.delivery.attempt_number));
    let (starts, times) = (column(made, |it| it.attempt.started_at), column(made, |it| it.attempt.response_time_ms));
    let (statuses, errors) = (column(made, |it| it.attempt.http_status), column(made, |it| &it.attempt.error));
    if is_finished {
        let (manual, urls, answers) =
            (column(made, Made::is_manual), column(made, |it| &it.attempt.url), column(made, Made::answer));
        transaction
            .execute(AS_FORMAT_2, &[&ids, &numbers, &starts, &times, &statuses, &errors, &manual, &urls, &answers])
            .await?;
    } else {
        let headers = column(made, |it| it.kept(&it.attempt.response_headers));
        let bodies = column(made, |it| it.kept(&it.attempt.response_body));
        transaction
            .execute(AS_FORMAT_1, &[&ids, &numbers, &starts, &times, &statuses, &errors, &headers, &bodies])
            .await?;
    }
    Ok(())
}

/// Removes what receivers answered to an event, which may quote it, as may the query of a URL and a script's error.
pub async fn erase_answers(transaction: &Transaction, app: AppId, event: EventId, is_finished: bool) -> Result<()> {
    const OF_FORMAT_1: Statement<NoColumns> =
        sql!("UPDATE attempts SET response_body = NULL, response_headers = NULL WHERE delivery_id BETWEEN $1 AND $2");
    const OF_FORMAT_2: Statement<NoColumns> = sql!(ONCE_FINISHED, "
        WITH folded AS (UPDATE finished SET answer = NULL, url = split_part(url, '?', 1) WHERE app_id = $3 AND id BETWEEN $1 AND $2)
        UPDATE attempts SET answer = NULL, url = split_part(url, '?', 1), error = CASE WHEN starts_with(error, $4) THEN $4 ELSE error END
        WHERE delivery_id BETWEEN $1 AND $2");
    let (first, last) = event.deliveries();
    transaction.execute(OF_FORMAT_1, &[&first, &last]).await?;
    if is_finished {
        transaction.execute(OF_FORMAT_2, &[&first, &last, &app, &SCRIPT_FAILED]).await?;
    }
    Ok(())
}
