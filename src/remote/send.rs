//! `send`.

use std::io::Read;
use std::path::PathBuf;

use clap::Args;
use hookhaul_shared::model::{DeliveryId, EventId};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::delivery::wait_for;
use super::lines::Source;
use super::send_file;
use crate::client::{App, Client};
use crate::exit::Exit;
use crate::terminal::{self, counted};

#[derive(Args)]
#[command(after_help = r#"Examples:
  hookhaul send acme invoice.paid '{"invoice": 1042}' --wait
  hookhaul send acme invoice.paid @invoice.json --idempotency-key invoice-1042-paid
  hookhaul send acme --file events.jsonl
  jq -c '.[]' invoices.json | hookhaul send acme invoice.paid --file -

A line of the file is {"event_name": ..., "payload": ..., "idempotency_key": ...}, the key being
optional. If EVENT is given, a line is just a payload."#)]
pub struct Options {
    /// The app's slug
    app: App,
    /// The event's name
    #[arg(required_unless_present = "file")]
    event: Option<String>,
    /// JSON, @FILE, or - for standard input
    #[arg(default_value = "{}", conflicts_with = "file")]
    payload: String,
    /// Sending the same key again makes no second event
    #[arg(long, value_name = "KEY", conflicts_with = "file")]
    idempotency_key: Option<String>,
    /// Wait until the deliveries have ended, and fail unless all were delivered
    #[arg(long, conflicts_with = "file")]
    wait: bool,
    /// Send the lines of this JSON Lines file, in order; - is standard input
    #[arg(long)]
    file: Option<PathBuf>,
    /// Skip the lines before this one
    #[arg(long, requires = "file", value_name = "NUMBER")]
    from_line: Option<u64>,
}

/// One of a batch. The payload stays the text that it was.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Event {
    pub event_name: String,
    pub payload: Box<RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
}

#[derive(Deserialize)]
pub struct Receipts {
    pub data: Vec<Value>,
}

#[derive(Deserialize)]
pub struct Receipt {
    event_id: EventId,
    pub delivery_ids: Vec<DeliveryId>,
    pub duplicate: bool,
}

pub async fn run(options: Options, client: &Client, json: bool) -> anyhow::Result<()> {
    let Options { app, event, payload, idempotency_key, wait, file, from_line } = options;
    if let Some(path) = file {
        return send_file::run(Source { path, event_name: event, from_line }, client, &app, json).await;
    }
    // As a batch of one, since its body takes a key of any text and a header does not.
    let events = &[Event { event_name: event.unwrap_or_default(), payload: read_payload(&payload)?, idempotency_key }];
    let answer = send_file::post(client, &app, events).await?;
    if let Some((_, problem)) = send_file::blamed(&answer) {
        return Err(answer.exit().because(problem));
    }
    let answer = answer.read::<Receipts>()?.data.pop().unwrap_or_default();
    let Receipt { event_id, delivery_ids, duplicate } = Receipt::deserialize(&answer)?;
    let deliveries = counted(delivery_ids.len() as u64, "delivery", "deliveries");
    match (json, duplicate) {
        (true, _) => terminal::print_json(&answer)?,
        (false, true) => terminal::print(format!("Accepted before, as {event_id}, with {deliveries}."))?,
        (false, false) => terminal::print(format!("Accepted {event_id}, with {deliveries}."))?,
    }
    match (wait, delivery_ids.is_empty()) {
        (false, _) => Ok(()),
        (true, true) => Err(Exit::Undelivered.because("no active endpoint takes this event")),
        (true, false) => wait_for(client, &app, &delivery_ids, json).await,
    }
}

fn read_payload(argument: &str) -> anyhow::Result<Box<RawValue>> {
    let mut text = String::new();
    let read = match (argument, argument.strip_prefix('@')) {
        ("-" | "@-", _) => std::io::stdin().read_to_string(&mut text),
        (_, Some(path)) => std::fs::File::open(path).and_then(|mut file| file.read_to_string(&mut text)),
        (_, None) => argument.as_bytes().read_to_string(&mut text),
    };
    read.map_err(|error| Exit::BadInput.because(format!("cannot read the payload from {argument}: {error}")))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| Exit::BadInput.because(format!("the payload is not JSON: {error}")))
}
