//! `send --file`. The lines go in order, one batch at a time, so that when it stops there is one line
//! before which all was sent.

use std::ops::Range;

use anyhow::Context;
use hyper::{Method, StatusCode};
use indicatif::ProgressBar;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::lines::{Numbered, Source, at_line};
use super::send::{Event, Receipt, Receipts};
use crate::client::{Answer, App, Client};
use crate::exit::Exit;
use crate::roles;
use crate::terminal::{self, counted};

pub async fn run(source: Source, client: &Client, app: &App, json: bool) -> anyhow::Result<()> {
    // A file is read through first, so that a malformed one sends nothing.
    let count = || source.open()?.map(|batch| Ok(batch?.events.len() as u64)).sum::<anyhow::Result<u64>>();
    let total = source.is_file().then(count).transpose().context("nothing was sent")?;
    let (batches, (read, mut to_send)) = (source.open()?, mpsc::channel(1));
    // Not one of the runtime's threads, which it would wait for on exit while the input is silent.
    std::thread::spawn(move || batches.into_iter().try_for_each(|batch| read.blocking_send(batch)));

    let (stop, bar) = (roles::stop_on_signal(), terminal::progress("Sending", total));
    let mut sender =
        Sender { stop: &stop, client, app, json, bar, last_line: None, events: 0, duplicates: 0, deliveries: 0 };
    let sent = async {
        while let Some(batch) = stop.run_until_cancelled(to_send.recv()).await.ok_or_else(interrupted)? {
            sender.send(&batch?).await?;
        }
        anyhow::Ok(())
    };
    let sent = sent.await;
    let Sender { bar, last_line, events, duplicates, deliveries, .. } = sender;
    drop(bar);

    let (events, deliveries) = (counted(events, "event", "events"), counted(deliveries, "delivery", "deliveries"));
    let before = if duplicates > 0 { format!(" Skipped {duplicates} accepted before.") } else { String::new() };
    let summary = format!("Sent {events}, with {deliveries}.{before}");
    match (&sent, last_line) {
        (Ok(()), _) if json => {}
        (Ok(()), _) => terminal::print(summary)?,
        (Err(_), Some(line)) => terminal::note(format!("{summary} Go on with --from-line {}.", line + 1)),
        (Err(_), None) => {}
    }
    // Even a reader that has gone is a failure here, since it leaves events unsent.
    sent.map_err(|error| Exit::of(&error).because(error))
}

fn interrupted() -> anyhow::Error {
    Exit::Interrupted.because("interrupted")
}

struct Sender<'a> {
    stop: &'a CancellationToken,
    client: &'a Client,
    app: &'a App,
    json: bool,
    bar: ProgressBar,
    last_line: Option<u64>,
    events: u64,
    duplicates: u64,
    deliveries: u64,
}

impl Sender<'_> {
    async fn send(&mut self, Numbered { events, lines }: &Numbered) -> anyhow::Result<()> {
        // The next part is the last.
        let mut parts: Vec<Range<usize>> = std::iter::once(0..events.len()).collect();
        while let Some(part @ Range { start, end }) = parts.pop() {
            let uncertain =
                || format!("lines {} to {} may or may not have been accepted", lines[start], lines[end - 1]);
            let answer = post(self.client, self.app, &events[part.clone()]).await.with_context(uncertain)?;
            // A batch is all or nothing, so what comes before a refused event goes again without it.
            let split_at = match blamed(&answer).filter(|(index, _)| *index < part.len()) {
                Some((0, problem)) => return Err(at_line(answer.exit(), lines[start], problem)),
                Some((index, _)) => start + index,
                None if part.len() > 1 && answer.asks_for_less() => start + part.len() / 2,
                None if answer.status == StatusCode::PAYLOAD_TOO_LARGE => {
                    return Err(at_line(answer.exit(), lines[start], answer.message()));
                }
                None if answer.status == StatusCode::TOO_MANY_REQUESTS => {
                    let waited = self.stop.run_until_cancelled(sleep(answer.retry_after)).await;
                    parts.push(waited.map(|()| part).ok_or_else(interrupted)?);
                    continue;
                }
                None if answer.status.is_server_error() => return answer.check().with_context(uncertain),
                None => {
                    self.record(&lines[part], answer.read()?)?;
                    continue;
                }
            };
            parts.extend([split_at..end, start..split_at]);
        }
        Ok(())
    }

    fn record(&mut self, lines: &[u64], receipts: Receipts) -> anyhow::Result<()> {
        self.last_line = lines.last().copied();
        for receipt in &receipts.data {
            match Receipt::deserialize(receipt)? {
                Receipt { duplicate: true, .. } => self.duplicates += 1,
                Receipt { delivery_ids, .. } => {
                    self.events += 1;
                    self.deliveries += delivery_ids.len() as u64;
                }
            }
        }
        self.bar.inc(lines.len() as u64);
        self.bar.set_message(format!("Sent {}", counted(self.events, "event", "events")));
        let mut shown = lines.iter().zip(receipts.data).filter(|_| self.json);
        self.bar.suspend(|| {
            shown.try_for_each(|(line, mut receipt)| {
                receipt.as_object_mut().map(|fields| fields.insert("line".to_owned(), (*line).into()));
                terminal::print_json(&receipt)
            })
        })
    }
}

pub async fn post(client: &Client, app: &App, events: &[Event]) -> anyhow::Result<Answer> {
    #[derive(Serialize)]
    struct Batch<'a> {
        events: &'a [Event],
    }
    client.send(Method::POST, &app.path("/trigger/batch"), serde_json::to_vec(&Batch { events })?.into()).await
}

/// The place in its batch of the event that a refusal names, and what is wrong with it.
pub fn blamed(answer: &Answer) -> Option<(usize, String)> {
    let message = answer.status.is_client_error().then(|| answer.message())?;
    let (index, problem) = message.strip_prefix("events[")?.split_once(']')?;
    Some((index.parse().ok()?, problem.trim_start_matches(['.', ':', ' ']).to_owned()))
}
