//! Takes tickets off the broker. A ticket only prompts a claim, so it is acknowledged at once.

use hookhaul_shared::broker::{Link, Message, Purpose, Ticket};
use hookhaul_shared::context::Context;
use tokio::sync::mpsc;

use crate::probe::Probes;

/// Few, because a frozen dispatcher keeps them until the broker gives up on it.
const PREFETCH: u16 = 64;

pub async fn consume(context: &Context, probes: Probes, lanes: mpsc::Sender<Vec<Ticket>>) {
    let session = async |link: Link| {
        let mut consumer = link.consume(&context.broker.topology.deliveries, PREFETCH).await?;
        while let Some(batch) = context.stop.run_until_cancelled(consumer.batch()).await {
            let batch = batch?;
            let mut tickets = Vec::new();
            for message in batch.iter().filter_map(|delivery| Message::decode(&delivery.data)) {
                message.probe.into_iter().for_each(|probe| probes.start(probe));
                tickets.extend(context.tickets.arrived(message));
            }
            lanes.send(tickets).await?;
            consumer.ack(batch.iter().map(|delivery| delivery.tag))?;
        }
        link.close().await;
        Ok(())
    };
    context.broker.supervise(Purpose::Deliveries, &context.stop, &session).await;
    drop(lanes);
    probes.finish().await;
}
