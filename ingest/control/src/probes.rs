//! Testing an endpoint. Only dispatchers may reach receivers, so the test is left in a row for one of them.

use std::time::Duration;

use crate::change::change;
use hookhaul_shared::model::{Attempt, EndpointId, EndpointType, ProbeId};
use hookhaul_shared::store::audit::Entry;
use hookhaul_shared::store::{Database, Json, NoColumns, Statement};
use hookhaul_shared::{row, sql};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout};
use utoipa::ToSchema;

use crate::access::{Access, Resend};
use crate::{catalogs, endpoints};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::{check_event_name, check_payload};

const TAKEN_WITHIN: Duration = Duration::from_secs(5);
const ANSWERED_WITHIN: Duration = Duration::from_secs(20);

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TestEvent {
    #[schema(example = "invoice.paid")]
    pub event_name: String,
    /// By default the catalog's example, or else `{}`.
    #[schema(value_type = Option<Value>)]
    pub payload: Option<Box<RawValue>>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct TestResult {
    pub success: bool,
    /// 0 if there was no answer, and for a queue.
    pub status_code: i32,
    pub response_time_ms: i32,
    pub response_body: Option<String>,
    pub error: Option<String>,
}

pub async fn test_endpoint(
    app: &Access<Resend>,
    endpoint: EndpointId,
    TestEvent { event_name, payload }: TestEvent,
) -> Result<TestResult> {
    const INSERT: Statement<NoColumns> =
        sql!("INSERT INTO probes (id, endpoint_id, event_name, payload) VALUES ($1, $2, $3, $4)");
    let service = &app.service;
    if endpoints::get(app, endpoint).await?.config.spec.destination.kind == EndpointType::Poll {
        return Err(Error::conflict(
            "nothing is sent to an endpoint that is polled; trigger an event, and poll for it",
        ));
    }
    check_event_name("event_name", &event_name)?;
    let payload = match payload {
        Some(payload) => check_payload(&payload, service.settings.max_payload_bytes).map(|()| Some(payload))?,
        None => {
            let mut known = catalogs::of_app(app).await?.into_iter().flat_map(|catalog| catalog.events);
            known.find(|event| event.name == event_name).and_then(|event| event.example_payload)
        }
    };
    let _turn = timeout(Duration::from_secs(1), service.probes.take(app.id))
        .await
        .map_err(|_| Error::unavailable("too many tests are under way; try again"))?;

    let (id, payload) = (ProbeId::mint(), payload.as_deref().map_or("{}", RawValue::get));
    let change = change(app).await?;
    change.execute(INSERT, &[&id, &endpoint, &event_name, &payload.as_bytes()]).await?;
    change.commit(Entry::new("endpoint.tested").of(endpoint)).await?;
    service.intake.tickets.send_probe(id);
    let attempt = wait_for(&app.database, id).await;
    app.database.execute(sql!("DELETE FROM probes WHERE id = $1"), &[&id]).await?;
    attempt.map(|attempt| TestResult {
        success: attempt.succeeded(),
        status_code: attempt.http_status.unwrap_or(0),
        response_time_ms: attempt.response_time_ms,
        response_body: app.redaction.body(attempt.response_body),
        error: attempt.error.map(|error| app.redaction.error(error)),
    })
}

row! {
    struct Probe {
        taken: bool,
        attempt: Option<Json<Attempt>>,
    }
}

async fn wait_for(database: &Database, id: ProbeId) -> Result<Attempt> {
    let began = Instant::now();
    loop {
        sleep((began.elapsed() / 4).clamp(Duration::from_millis(10), Duration::from_millis(200))).await;
        let probe =
            database.query_one(sql!(Probe => "SELECT taken, attempt FROM probes WHERE id = $1"), &[&id]).await?;
        if let Some(Json(attempt)) = probe.attempt {
            return Ok(attempt);
        }
        if !probe.taken && began.elapsed() > TAKEN_WITHIN {
            return Err(Error::unavailable(
                "no dispatcher took the test within 5 s; check that one is running and reaches RabbitMQ",
            ));
        }
        if began.elapsed() > ANSWERED_WITHIN {
            return Err(Error::unavailable("the dispatcher that took the test did not report back"));
        }
    }
}
