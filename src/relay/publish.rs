//! Sends one app's rows, in order and one batch at a time.

use std::collections::VecDeque;
use std::time::Duration;

use hyper::{Method, StatusCode};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use tokio::time::Instant;

use super::outbox::{LARGEST_PAYLOAD, Row};
use crate::client::{Answer, App, Client};
use crate::exit::Exit;
use crate::remote::blamed;

pub const LARGEST_BATCH: usize = 1000;

#[derive(Default)]
pub struct Outcome {
    pub sent: Vec<i64>,
    pub refused: Vec<(i64, String)>,
    /// Why the other rows were not sent.
    pub setback: Option<Setback>,
    /// How many rows to send at once from here on.
    pub batch: usize,
}

/// None of these is a row's fault.
pub enum Setback {
    Quota(Duration),
    App(anyhow::Error),
    Server(anyhow::Error),
}

struct Sender {
    waiting: VecDeque<Row>,
    outcome: Outcome,
}

/// It makes some headway even after `until`.
pub async fn publish(client: &Client, slug: &str, rows: Vec<Row>, batch: usize, until: Instant) -> Outcome {
    let mut sender = Sender { waiting: rows.into(), outcome: Outcome { batch, ..Outcome::default() } };
    match slug.parse::<App>() {
        Ok(app) => sender.outcome.setback = sender.send_all(client, &app, until).await.err(),
        Err(problem) => sender.refuse_all(&format!("app_slug: {problem}")),
    }
    sender.outcome
}

impl Sender {
    async fn send_all(&mut self, client: &Client, app: &App, until: Instant) -> Result<(), Setback> {
        // What comes before a refused row goes again without it, since a batch is all or nothing.
        let mut before_a_refusal = None;
        while !self.waiting.is_empty()
            && (Instant::now() < until || self.outcome.sent.is_empty() && self.outcome.refused.is_empty())
        {
            let Some((count, body)) = self.next_batch(before_a_refusal.take().unwrap_or(self.outcome.batch)) else {
                continue;
            };
            let answer = client.send(Method::POST, &app.path("/trigger/batch"), body.into()).await;
            let answer = answer.map_err(Setback::Server)?;
            let is_our_refusal = !answer.status.is_success() && answer.refusal()["code"].is_string();
            match (answer.status, blamed(&answer).filter(|(place, _)| *place < count)) {
                (StatusCode::OK, _) => self.accepted(count, &answer)?,
                (_, Some((0, problem))) => {
                    self.refuse_first(problem);
                    self.outcome.batch = count.div_ceil(2);
                }
                (_, Some((place, _))) => before_a_refusal = Some(place),
                _ if count > 1 && answer.asks_for_less() => self.outcome.batch = count / 2,
                (StatusCode::TOO_MANY_REQUESTS, _) => return Err(Setback::Quota(answer.retry_after)),
                (StatusCode::PAYLOAD_TOO_LARGE, _) => self.refuse_first(answer.message()),
                (StatusCode::BAD_REQUEST, _) if is_our_refusal && count > 1 => self.outcome.batch = count / 2,
                (StatusCode::BAD_REQUEST, _) if is_our_refusal => self.refuse_first(answer.message()),
                (StatusCode::CONFLICT, _) if is_our_refusal => self.refuse_all(&answer.message()),
                (StatusCode::NOT_FOUND, _) if answer.message().starts_with("no such app") => {
                    self.refuse_all(&answer.message())
                }
                (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) if is_our_refusal => {
                    return Err(Setback::Server(answer.exit().because(answer.message())));
                }
                (status, _) if is_our_refusal && status.is_server_error() => {
                    self.outcome.batch = count.div_ceil(2);
                    return Err(Setback::App(Exit::Unavailable.because(answer.message())));
                }
                _ => {
                    let problem = format!("{}: {}", client.url, answer.message());
                    return Err(Setback::Server(Exit::Unavailable.because(problem)));
                }
            }
        }
        Ok(())
    }

    /// The first rows as a request's body. It ends before a row that cannot be written, which is refused once it is first.
    fn next_batch(&mut self, most: usize) -> Option<(usize, String)> {
        let mut events = Vec::new();
        for event in self.waiting.iter().take(most).map(event) {
            match event {
                Ok(event) => events.push(event),
                Err(_) if !events.is_empty() => break,
                Err(problem) => {
                    self.refuse_first(problem);
                    return None;
                }
            }
        }
        Some((events.len(), format!(r#"{{"events":[{}]}}"#, events.join(","))))
    }

    /// Any server can say 200, and rows are deleted on the strength of it.
    fn accepted(&mut self, count: usize, answer: &Answer) -> Result<(), Setback> {
        #[derive(Deserialize)]
        struct Receipts {
            data: Vec<IgnoredAny>,
        }
        if answer.read::<Receipts>().map_err(Setback::Server)?.data.len() != count {
            return Err(Setback::Server(anyhow::anyhow!("the answer lacks a receipt for each event; check --url")));
        }
        self.outcome.sent.extend(self.waiting.drain(..count).map(|row| row.id));
        self.outcome.batch = LARGEST_BATCH.min(self.outcome.batch * 2);
        Ok(())
    }

    /// The later rows of its key stay behind it.
    fn refuse_first(&mut self, problem: String) {
        let Some(refused) = self.waiting.pop_front() else { return };
        if refused.ordering_key.is_some() {
            self.waiting.retain(|row| row.ordering_key != refused.ordering_key);
        }
        self.outcome.refused.push((refused.id, problem));
    }

    fn refuse_all(&mut self, problem: &str) {
        while !self.waiting.is_empty() {
            self.refuse_first(problem.to_owned());
        }
    }
}

fn event(row: &Row) -> Result<String, String> {
    #[derive(serde::Serialize)]
    struct Event<'a> {
        event_name: &'a str,
        payload: &'a RawValue,
        ordering_key: Option<&'a str>,
        idempotency_key: &'a str,
        #[serde(flatten)]
        options: Map<String, Value>,
    }
    let payload = row.payload.as_deref();
    let payload = payload.ok_or_else(|| format!("payload: is null, or over {} MiB", LARGEST_PAYLOAD >> 20))?;
    let event = Event {
        event_name: &row.event_name,
        payload: serde_json::from_str(payload).map_err(|error| format!("payload: is not valid JSON: {error}"))?,
        ordering_key: row.ordering_key.as_deref(),
        idempotency_key: &row.idempotency_key,
        options: serde_json::from_str(&row.options).map_err(|error| error.to_string())?,
    };
    serde_json::to_string(&event).map_err(|error| error.to_string())
}
