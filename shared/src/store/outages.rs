//! The operational events `endpoint.failing` and `endpoint.recovered`. They alternate for each endpoint, whatever
//! happens to its count of failures in between, so an alert that the one opens is closed by the other.

use serde_json::json;

use super::{Result, Statement, Transaction, column, outbox};
use crate::model::{AppId, EndpointId, Time};
use crate::{row, sql};

/// Failed attempts in a row.
pub const FAILING_AT: i32 = 5;

/// Of a row of `endpoints`.
pub const IS_ANNOUNCED: &str = "(SELECT true FROM outages WHERE endpoint_id = endpoints.id) IS NOT NULL";

pub struct Subject {
    pub id: EndpointId,
    pub app: AppId,
    pub url: Option<String>,
    pub failures: i32,
}

/// The endpoints must be locked. One can be in both, if it succeeded and then failed again.
#[derive(Default)]
pub struct Outages {
    pub ended: Vec<Subject>,
    pub begun: Vec<Subject>,
}

row! {
    struct Outage {
        endpoint_id: EndpointId,
        announced_at: Time,
    }
}

impl Outages {
    pub async fn announce(&self, transaction: &Transaction) -> Result<()> {
        const END: Statement<Outage> = sql!(Outage => "DELETE FROM outages WHERE endpoint_id = ANY($1) RETURNING *");
        const BEGIN: Statement<Outage> = sql!(Outage => "INSERT INTO outages (endpoint_id) SELECT unnest($1::uuid[]) ON CONFLICT DO NOTHING RETURNING *");
        let kinds = [("endpoint.recovered", END, &self.ended), ("endpoint.failing", BEGIN, &self.begun)];
        for (event_name, statement, subjects) in kinds.into_iter().filter(|(.., subjects)| !subjects.is_empty()) {
            let changed = transaction.query(statement, &[&column(subjects, |it| it.id)]).await?;
            let payloads = subjects.iter().filter_map(|Subject { id, app, url, failures }| {
                let began = changed.iter().find(|outage| outage.endpoint_id == *id)?.announced_at;
                Some((*app, json!({ "endpoint_id": id, "url": url, "failure_count": failures, "announced_at": began })))
            });
            outbox::raise(transaction, event_name, &Vec::from_iter(payloads)).await?;
        }
        Ok(())
    }
}
