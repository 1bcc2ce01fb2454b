//! Takes tickets off the broker. A ticket only prompts a claim, so it is acknowledged at once.

use anyhow::Context as _;
use futures_util::StreamExt;
use hookhaul_shared::broker::{Link, Message, Purpose, Ticket};
use hookhaul_shared::context::Context;
use lapin::options::BasicAckOptions;
use tokio::sync::mpsc;

use crate::probe::Probes;

/// Few, because a frozen dispatcher keeps them until the broker gives up on it.
const PREFETCH: u16 = 64;

pub async fn consume(context: &Context, probes: Probes, lanes: mpsc::Sender<Vec<Ticket>>) {
    let session = async |link: Link| {
        let consumer = link.consume(&context.broker.topology.deliveries, PREFETCH).await?;
        let mut batches = consumer.ready_chunks(PREFETCH.into());
        while let Some(batch) = context.stop.run_until_cancelled(batches.next()).await {
            let batch: Vec<_> = batch.context("the consumer was cancelled")?.into_iter().collect::<Result<_, _>>()?;
            let mut tickets = Vec::new();
            for message in batch.iter().filter_map(|delivery| Message::decode(&delivery.data)) {
                message.probe.into_iter().for_each(|probe| probes.start(probe));
                tickets.extend(message.tickets);
            }
            lanes.send(tickets).await?;
            if let Some(last) = batch.last() {
                last.ack(BasicAckOptions { multiple: true }).await?;
            }
        }
        link.close().await;
        Ok(())
    };
    context.broker.supervise(Purpose::Deliveries, &context.stop, &session).await;
    drop(lanes);
    probes.finish().await;
}
