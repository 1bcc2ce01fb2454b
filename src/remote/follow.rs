//! `follow`. The API lists deliveries by acceptance and not by change, so each look takes the newest
//! and the waiting ones, and shows how they differ from the look before.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::TimeDelta;
use clap::Args;
use hookhaul_shared::model::{DeliveryId, Status, Time};
use tokio::time::sleep;

use super::delivery::{Choice, Delivery};
use crate::client::Client;
use crate::exit::Exit;
use crate::{roles, terminal};

const PAUSE: Duration = Duration::from_millis(500);
/// Events are committed a little out of order.
const OVERLAP: TimeDelta = TimeDelta::seconds(3);
const MOST_RECENT: usize = 2000;
const MOST_UNFINISHED: usize = 500;
const MOST_READ_SINGLY: usize = 200;

#[derive(Args)]
#[command(after_help = "\
Examples:
  hookhaul follow acme
  hookhaul follow acme --event invoice.paid --json | jq 'select(.status != \"delivered\")'")]
pub struct Options {
    #[command(flatten)]
    choice: Choice,
}

#[derive(Default)]
struct Look {
    deliveries: BTreeMap<DeliveryId, Delivery>,
    /// When the newest was accepted, by the server's clock.
    newest: Option<Time>,
    is_partial: bool,
}

pub async fn run(Options { choice }: Options, client: &Client, json: bool) -> anyhow::Result<()> {
    roles::stop_on_signal().run_until_cancelled(follow(&choice, client, json)).await.unwrap_or(Ok(()))
}

async fn follow(choice: &Choice, client: &Client, json: bool) -> anyhow::Result<()> {
    let newest = client.list::<Delivery>(&choice.app.path("/deliveries"), &choice.query(&[]), 1).await?.data.pop();
    let start = Look { newest: newest.map(|delivery| delivery.timestamp), ..Look::default() };
    let (mut before, mut was_away) = (look(choice, client, &start).await?, false);
    terminal::note(format!("Following the deliveries of {}. Ctrl-C ends it.", choice.app));
    loop {
        sleep(PAUSE).await;
        let now = match look(choice, client, &before).await {
            Err(error) if Exit::of(&error) == Exit::Unavailable => {
                if !std::mem::replace(&mut was_away, true) {
                    terminal::note(format!("warning: {error}; trying again"));
                }
                continue;
            }
            looked => looked?,
        };
        if now.is_partial && !before.is_partial {
            terminal::note("warning: too many deliveries to show them all; choose with --endpoint or --event");
        }
        let stage = |delivery: &Delivery| (delivery.status, delivery.attempt_number, delivery.hold_reason.clone());
        for (id, delivery) in &now.deliveries {
            if delivery.has_news() && before.deliveries.get(id).map(stage) != Some(stage(delivery)) {
                delivery.print(json)?;
            }
        }
        (before, was_away) = (now, false);
    }
}

async fn look(choice: &Choice, client: &Client, before: &Look) -> anyhow::Result<Look> {
    let list = async |filter, most| {
        client.list::<Delivery>(&choice.app.path("/deliveries"), &choice.query(&[filter]), most).await
    };
    let pending = list(("status", Some(Status::Pending.to_string())), MOST_UNFINISHED).await?;
    let under_way = list(("status", Some(Status::Delivering.to_string())), MOST_UNFINISHED).await?;
    let recent = list(("since", before.newest.map(|newest| (newest - OVERLAP).to_rfc3339())), MOST_RECENT).await?;

    let newest = recent.data.first().map(|delivery| delivery.timestamp).max(before.newest);
    let mut is_partial = [&pending, &under_way, &recent].iter().any(|page| page.next_cursor.is_some());
    let listed = [pending, under_way, recent].into_iter().flat_map(|page| page.data);
    let mut deliveries: BTreeMap<_, _> = listed.map(|delivery| (delivery.delivery_id, delivery)).collect();

    // What was unfinished and is in no list has most likely ended.
    let unfinished = before.deliveries.values().filter(|delivery| !delivery.is_finished());
    let gone: Vec<_> =
        unfinished.map(|delivery| delivery.delivery_id).filter(|id| !deliveries.contains_key(id)).collect();
    is_partial |= gone.len() > MOST_READ_SINGLY;
    for id in gone.into_iter().take(MOST_READ_SINGLY) {
        match Delivery::get(client, &choice.app, id).await {
            Err(error) if Exit::of(&error) == Exit::NotFound => {}
            read => drop(deliveries.insert(id, read?)),
        }
    }
    Ok(Look { deliveries, newest, is_partial })
}
