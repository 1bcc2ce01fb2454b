//! Moves each failure to the delay queue that it names, which gives it to the dispatchers when its
//! time is up. The delay need not be one of this process's settings, so changing them strands nothing.

use std::collections::HashSet;

use anyhow::Context as _;
use futures_util::StreamExt;
use futures_util::future::try_join_all;
use hookhaul_shared::broker::{Link, Message, Purpose};
use hookhaul_shared::context::Context;
use lapin::options::BasicAckOptions;

use crate::metrics::METRICS;

const PREFETCH: u16 = 256;

pub async fn route(context: &Context) {
    let session = async |link: Link| {
        context.stop.run_until_cancelled(route_on(context, &link)).await.transpose()?;
        link.close().await;
        Ok(())
    };
    context.broker.supervise(Purpose::Failures, &context.stop, &session).await;
}

async fn route_on(context: &Context, link: &Link) -> anyhow::Result<()> {
    let topology = &context.broker.topology;
    let publisher = context.broker.connect("delays").await?;
    let mut declared: HashSet<_> = context.settings.retry_delays.iter().copied().collect();
    let mut batches = link.consume(&topology.failures, PREFETCH).await?.ready_chunks(PREFETCH.into());
    loop {
        let batch: Vec<_> =
            batches.next().await.context("the consumer was cancelled")?.into_iter().collect::<Result<_, _>>()?;
        let mut routed = Vec::new();
        for message in batch.iter().filter_map(|delivery| Message::decode(&delivery.data)) {
            let Some(delay) = message.delay() else { continue };
            if declared.insert(delay) {
                publisher.declare_delay_queue(topology, delay).await?;
            }
            routed.push((topology.delay_queue(delay), message));
        }
        try_join_all(routed.iter().map(|(queue, message)| publisher.send(queue, message))).await?;
        METRICS.retries_scheduled.inc_by(routed.iter().map(|(_, message)| message.tickets.len() as u64).sum());
        if let Some(last) = batch.last() {
            last.ack(BasicAckOptions { multiple: true }).await?;
        }
    }
}
