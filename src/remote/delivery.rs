//! A delivery as the API shows it, and in plain words.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::ensure;
use clap::Args;
use hookhaul_shared::model::{DeliveryId, EndpointId, Status, Time};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use tokio::time::sleep;

use crate::client::{App, Client};
use crate::exit::Exit;
use crate::terminal::{self, printable};

#[derive(Serialize, Deserialize)]
pub struct Delivery {
    pub delivery_id: DeliveryId,
    pub endpoint_id: EndpointId,
    pub event_name: String,
    pub status: Status,
    pub attempt_number: u32,
    pub timestamp: Time,
    pub hold_reason: Option<String>,
    http_status_code: Option<u16>,
    response_time_ms: Option<u32>,
    error: Option<String>,
    next_retry_at: Option<Time>,
    /// Kept for `--json`.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

/// A single delivery comes with more than a listed one does.
const DETAILS: [&str; 3] = ["payload", "response_body", "response_headers"];

impl Delivery {
    pub async fn get(client: &Client, app: &App, id: DeliveryId) -> anyhow::Result<Self> {
        // The payload stays unread, since it may hold a number that is too large for us.
        let mut fields: HashMap<String, Box<RawValue>> = client.get(&app.path(format!("/deliveries/{id}"))).await?;
        fields.retain(|name, _| !DETAILS.contains(&name.as_str()));
        Ok(serde_json::from_str(&serde_json::to_string(&fields)?)?)
    }

    pub fn is_finished(&self) -> bool {
        Status::FINISHED.contains(&self.status)
    }

    /// Whether there is more to say than that an attempt is coming or under way.
    pub fn has_news(&self) -> bool {
        self.is_finished() || self.status == Status::Pending && (self.attempt_number > 0 || self.hold_reason.is_some())
    }

    /// The last answer, and what comes next.
    pub fn outcome(&self) -> String {
        let answer = self.http_status_code.map(|code| format!("{code} in {} ms", self.response_time_ms.unwrap_or(0)));
        let next = match (&self.hold_reason, self.next_retry_at) {
            (Some(reason), _) => Some(format!("held: {reason}")),
            (None, retry) => retry.map(|at| format!("retry at {}", at.format("%TZ"))),
        };
        printable(&[answer, self.error.clone(), next].into_iter().flatten().collect::<Vec<_>>().join(", "))
    }

    pub fn print(&self, json: bool) -> anyhow::Result<()> {
        if json {
            return terminal::print_json(self);
        }
        let Self { delivery_id, endpoint_id, status, attempt_number, .. } = self;
        let (status, event, outcome) = (status.as_str(), printable(&self.event_name), self.outcome());
        terminal::print(format!(
            "{delivery_id}  {endpoint_id}  {status:9}  {event}  attempt {attempt_number}: {outcome}"
        ))
    }
}

/// Shows each delivery once it has ended, and fails unless all were delivered.
pub async fn wait_for(client: &Client, app: &App, ids: &[DeliveryId], json: bool) -> anyhow::Result<()> {
    let mut undelivered = 0;
    for id in ids {
        let (spinner, mut pause) = (terminal::progress("", None), Duration::from_millis(20));
        let delivery = loop {
            let delivery = Delivery::get(client, app, *id).await?;
            if delivery.is_finished() {
                break delivery;
            }
            spinner.set_message(format!("{id}  {}  {}", delivery.status, delivery.outcome()));
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(1));
        };
        drop(spinner);
        delivery.print(json)?;
        undelivered += usize::from(delivery.status != Status::Delivered);
    }
    ensure!(undelivered == 0, Exit::Undelivered.because(format!("not delivered: {undelivered} of {}", ids.len())));
    Ok(())
}

/// Which of an app's deliveries a command is about.
#[derive(Args)]
pub struct Choice {
    /// The app's slug
    pub app: App,
    /// Only those to this endpoint
    #[arg(long, value_name = "ID")]
    pub endpoint: Option<EndpointId>,
    /// Only those of this event
    #[arg(long, value_name = "NAME")]
    pub event: Option<String>,
}

impl Choice {
    pub fn query(&self, more: &[(&'static str, Option<String>)]) -> Vec<(&'static str, Option<String>)> {
        [&[("endpoint_id", self.endpoint.map(|id| id.to_string())), ("event_name", self.event.clone())], more].concat()
    }
}
