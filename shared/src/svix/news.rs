//! Operational events under Svix's names and with its bodies. None is raised until someone has asked for them.

use serde_json::{Value, json};

use super::{IS_A_CUSTOMER, OPERATIONAL_APP, TaskKind};
use crate::model::{AppId, AttemptId, EndpointId, EventId, OutboxId, ReplayId};
use crate::sql;
use crate::store::transitions::{Next, Settlement};
use crate::store::{Json, NoColumns, Result, Statement, Transaction, column};

/// Marks them in the outbox.
pub const PREFIX: &str = "svix:";

pub const NAMES: [&str; 9] = [
    "background_task.finished",
    "endpoint.created",
    "endpoint.deleted",
    "endpoint.disabled",
    "endpoint.enabled",
    "endpoint.updated",
    "message.attempt.exhausted",
    "message.attempt.failing",
    "message.attempt.recovered",
];

/// So many failed attempts make a delivery `failing`.
const WORRYING: i32 = 4;

pub struct News {
    name: &'static str,
    app: AppId,
    endpoint: Option<EndpointId>,
    event: Option<EventId>,
    data: Value,
}

impl News {
    pub fn of_endpoint(name: &'static str, app: AppId, endpoint: EndpointId) -> Self {
        let data = json!({ "appId": app.for_svix(), "endpointId": endpoint.for_svix() });
        Self { name, app, endpoint: Some(endpoint), event: None, data }
    }

    pub fn of_disabling(app: AppId, endpoint: EndpointId, trigger: &str) -> Self {
        let mut news = Self::of_endpoint("endpoint.disabled", app, endpoint);
        news.data["trigger"] = trigger.into();
        news
    }

    pub fn of_task(app: AppId, id: ReplayId, kind: TaskKind, count: i64) -> Self {
        let data = json!({ "taskId": id.for_svix(), "task": kind, "status": "finished", "data": kind.data(count) });
        Self { name: "background_task.finished", app, endpoint: None, event: None, data }
    }

    /// None for most attempts.
    pub(crate) fn of_attempt(Settlement { delivery, attempt, next }: &Settlement) -> Option<Self> {
        let attempt = attempt.as_ref().filter(|_| !delivery.is_single_attempt())?;
        let name = match (attempt.succeeded(), next) {
            (true, _) if delivery.attempts_spent > WORRYING => "message.attempt.recovered",
            (false, Next::End(_)) => "message.attempt.exhausted",
            (false, Next::RetryIn(_)) if delivery.attempts_spent == WORRYING => "message.attempt.failing",
            _ => return None,
        };
        let (mut news, event) = (Self::of_endpoint(name, delivery.app_id, delivery.endpoint_id), delivery.id.event());
        news.data["msgId"] = event.for_svix().into();
        news.data["lastAttempt"] = json!({
            "id": AttemptId { delivery: delivery.id, number: delivery.attempt_number }.to_string(),
            "responseStatusCode": attempt.http_status.unwrap_or(0),
            "timestamp": attempt.started_at,
        });
        Some(Self { event: Some(event), ..news })
    }
}

/// Adds the uids, and puts the ids of what was imported in place of ours.
pub async fn raise(transaction: &Transaction, news: &[News]) -> Result<()> {
    const RAISE: Statement<NoColumns> = sql!("
        INSERT INTO outbox (id, event_name, payload)
        SELECT raised.id, '", PREFIX, "' || raised.name, json_build_object('type', raised.name, 'data', data
            || coalesce((SELECT jsonb_build_object('appId', coalesce(spec -> 'imported_id', data -> 'appId'), 'appUid', shown_uid(slug, spec))
                         FROM app_specs WHERE app_id = app AND endpoint IS NOT NULL), '{}')
            || coalesce((SELECT jsonb_build_object('endpointId', coalesce(spec -> 'imported_id', data -> 'endpointId'), 'endpointUid', spec -> 'uid')
                         FROM endpoint_specs WHERE endpoint_id = endpoint), '{}')
            || coalesce((SELECT jsonb_build_object('failSince', failing_since) FROM endpoints WHERE id = endpoint AND data ? 'trigger'), '{}')
            || coalesce((SELECT jsonb_build_object('msgId', coalesce(imported_id, data ->> 'msgId'), 'msgEventId', uid)
                         FROM events WHERE app_id = app AND id = event), '{}'))
        FROM unnest($1::uuid[], $2::text[], $3::uuid[], $4::uuid[], $5::uuid[], $6::jsonb[]) AS raised (id, name, app, endpoint, event, data)
        CROSS JOIN LATERAL (SELECT slug FROM apps WHERE id = app AND deleted_at IS NULL AND", IS_A_CUSTOMER, "LIMIT 1) AS customer
        WHERE EXISTS (SELECT FROM apps WHERE slug = '", OPERATIONAL_APP, "' AND deleted_at IS NULL)");
    if !news.is_empty() {
        let (ids, names) = (column(news, |_| OutboxId::mint()), column(news, |it| it.name));
        let (apps, endpoints) = (column(news, |it| it.app), column(news, |it| it.endpoint));
        let (events, data) = (column(news, |it| it.event), column(news, |it| Json(&it.data)));
        transaction.execute(RAISE, &[&ids, &names, &apps, &endpoints, &events, &data]).await?;
    }
    Ok(())
}
