//! Moves each failure to the delay queue that it names, which gives it to the dispatchers when its
//! time is up. The delay need not be one of this process's settings, so changing them strands nothing.

use std::collections::HashSet;

use futures_util::future::try_join_all;
use hookhaul_shared::broker::amqp::Properties;
use hookhaul_shared::broker::{Leg, Link, Message, Purpose};
use hookhaul_shared::context::Context;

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
    let publisher = context.broker.connect_for(Purpose::Failures, "delays").await?;
    let mut declared: HashSet<_> = context.settings.retry_delays.iter().copied().collect();
    let mut consumer = link.consume(&topology.failures, PREFETCH).await?;
    loop {
        let batch = consumer.batch().await?;
        let (mut routed, mut retries) = (Vec::new(), 0);
        for delivery in &batch {
            let Some(message) = Message::decode(&delivery.data) else { continue };
            let Some(delay) = message.delay() else { continue };
            if declared.insert(delay) {
                topology.declare_delay_queue(&publisher, delay).await?;
            }
            if message.leg != Some(Leg::Later) {
                retries += message.tickets.len() as u64;
            }
            routed.push((topology.delay_queue(delay), &delivery.data));
        }
        let sent = routed
            .iter()
            .map(|(queue, data)| publisher.publish("", queue.as_bytes(), (*data).clone(), Properties::default()));
        try_join_all(sent).await?;
        METRICS.retries_scheduled.inc_by(retries);
        consumer.ack(batch.iter().map(|delivery| delivery.tag))?;
    }
}
