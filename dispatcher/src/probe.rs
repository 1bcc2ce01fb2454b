//! Test attempts. Ingest leaves a row and waits; one dispatcher takes it, sends, and writes the answer in it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use hookhaul_shared::context::Context;
use hookhaul_shared::model::{Attempt, Ending, EndpointId, ProbeId};
use hookhaul_shared::store::transitions::Content;
use hookhaul_shared::store::{Json, NoColumns, Statement};
use hookhaul_shared::{row, sql};
use tokio_util::task::TaskTracker;

use crate::sending::{Parcel, Purpose, Sender, Webhook};
use crate::target;

const MOST_AT_ONCE: usize = 64;
/// The caller waits 20 s.
const LONGEST: Duration = Duration::from_secs(18);

pub struct Probes {
    context: Context,
    sender: Arc<Sender>,
    running: TaskTracker,
}

impl Probes {
    pub fn new(context: Context, sender: Arc<Sender>) -> Self {
        Self { context, sender, running: TaskTracker::new() }
    }

    pub fn start(&self, id: ProbeId) {
        if self.running.len() >= MOST_AT_ONCE {
            return;
        }
        let (context, sender) = (self.context.clone(), self.sender.clone());
        self.running.spawn(async move {
            if let Err(error) = run(&context, &sender, id).await {
                tracing::warn!(error = format!("{error:#}"), "cannot test an endpoint");
            }
        });
    }

    pub async fn finish(&self) {
        self.running.close();
        self.running.wait().await;
    }
}

row! {
    struct Probe {
        endpoint_id: EndpointId,
        event_name: String,
        payload: Vec<u8>,
    }
}

async fn run(context: &Context, sender: &Sender, id: ProbeId) -> anyhow::Result<()> {
    const TAKE: Statement<Probe> = sql!(Probe => "UPDATE probes SET taken = true WHERE id = $1 AND NOT taken RETURNING endpoint_id, event_name, payload");
    const ANSWER: Statement<NoColumns> = sql!("UPDATE probes SET attempt = $2 WHERE id = $1");
    let connection = context.database.connection().await?;
    let Some(probe) = connection.query_opt(TAKE, &[&id]).await? else { return Ok(()) };
    let targets = target::load(&connection, &context.settings, &[probe.endpoint_id]).await?;
    drop(connection);

    let target = targets.into_values().next().context("the endpoint is gone")?;
    let webhook = Webhook::new(id.to_string(), &probe.event_name, id.time(), &probe.payload, Content::default());
    let parcel = Parcel::new(&webhook, Purpose::Test);
    let sent = sender.send(&target.stages, &[parcel], target.policy.timeout().min(LONGEST)).await.pop().flatten();
    let cancelled = || Attempt::unanswered(id.time(), 0, Some(Ending::CANCELLED.to_owned()));
    // What a script made may hold a NUL, which the column cannot.
    let attempt = Attempt { request: None, ..sent.map_or_else(cancelled, |sent| sent.attempt) };
    context.database.execute(ANSWER, &[&id, &Json(attempt)]).await?;
    Ok(())
}
