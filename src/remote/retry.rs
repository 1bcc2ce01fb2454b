//! `retry`.

use anyhow::Context;
use clap::Args;
use hookhaul_shared::model::DeliveryId;
use serde_json::{Value, json};

use super::delivery::wait_for;
use crate::client::{App, Client};
use crate::exit::Exit;
use crate::terminal;

#[derive(Args)]
#[command(after_help = "\
Examples:
  hookhaul retry acme \"$DELIVERY\" --wait
  hookhaul deliveries acme --status failed --json | jq -r .delivery_id | xargs hookhaul retry acme")]
pub struct Options {
    /// The app's slug
    app: App,
    /// The ids of the deliveries
    #[arg(required = true, value_name = "DELIVERY")]
    deliveries: Vec<DeliveryId>,
    /// Wait until they have ended, and fail unless all were delivered
    #[arg(long)]
    wait: bool,
}

/// One that cannot be retried does not stop the others.
pub async fn run(Options { app, deliveries, wait }: Options, client: &Client, json: bool) -> anyhow::Result<()> {
    let (mut queued, mut refused) = (Vec::new(), None);
    for id in &deliveries {
        let retried = client.post::<Value>(&app.path(format!("/deliveries/{id}/retry")), &json!({})).await;
        match retried.context(*id) {
            Ok(delivery) => {
                queued.push(*id);
                match (wait, json) {
                    (true, _) => {}
                    (false, true) => terminal::print_json(&delivery)?,
                    (false, false) => terminal::print(format!("Queued {id}."))?,
                }
            }
            Err(error) if matches!(Exit::of(&error), Exit::NotFound | Exit::Conflict) => {
                terminal::note(format!("{error:#}"));
                refused = Some(Exit::of(&error));
            }
            Err(error) => return Err(error),
        }
    }
    if wait {
        wait_for(client, &app, &queued, json).await?;
    }
    let summary = format!("not retried: {} of {}", deliveries.len() - queued.len(), deliveries.len());
    refused.map_or(Ok(()), |exit| Err(exit.because(summary)))
}
