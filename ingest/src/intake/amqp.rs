//! Events from the ingest queue. A message is acknowledged only once its event is committed, or once
//! the broker has confirmed it into the rejected queue. While the database is down it stays unacknowledged.

use std::pin::pin;
use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use bytes::Bytes;
use futures_util::StreamExt;
use hookhaul_shared::broker::{Link, Purpose, rejection};
use lapin::message::Delivery;
use lapin::options::BasicAckOptions;
use lapin::{Acker, BasicProperties};
use tokio::sync::OnceCell;
use tokio::time::sleep;

use super::{Address, Offer};
use crate::error::{Code, Error, Result};
use crate::input::parse_json;
use crate::metrics::{METRICS, Source};
use crate::service::Service;

/// The broker counts prefetch in messages, so the count follows from the largest payload.
const PREFETCH_BYTES: usize = 128 << 20;
const RETRY_PAUSE: Duration = Duration::from_millis(250);
const JAVA_STREAM_MAGIC: &[u8] = b"\xac\xed\x00\x05";

pub async fn consume(service: &Service) {
    let session = async |link: Link| {
        Session { service, link: &link, rejections: OnceCell::new() }.run().await?;
        link.close().await;
        Ok(())
    };
    service.broker.supervise(Purpose::Intake, &service.stop, &session).await;
}

struct Session<'a> {
    service: &'a Service,
    link: &'a Link,
    rejections: OnceCell<Link>,
}

impl Session<'_> {
    async fn run(&self) -> anyhow::Result<()> {
        let service = self.service;
        // Each delivery counts against a message's limit, so none is taken that cannot be committed.
        if service.stop.run_until_cancelled(service.database.until_up()).await.is_none() {
            return Ok(());
        }
        let prefetch = (PREFETCH_BYTES / service.settings.max_payload_bytes).clamp(16, 512);
        let consumer = self.link.consume(&service.broker.topology.ingest, prefetch as u16).await?;
        let messages = consumer.take_until(service.stop.cancelled());
        let mut settled = pin!(messages.map(|message| self.settle(message)).buffered(prefetch).ready_chunks(prefetch));
        while let Some(batch) = settled.next().await {
            if let Some(last) = batch.iter().map_while(|settled| settled.as_ref().ok()).last() {
                last.ack(BasicAckOptions { multiple: true }).await?;
            }
            batch.into_iter().try_for_each(|settled| settled.map(drop))?;
        }
        ensure!(service.stop.is_cancelled(), "the consumer was cancelled");
        Ok(())
    }

    async fn settle(&self, message: lapin::Result<Delivery>) -> anyhow::Result<Acker> {
        let Delivery { routing_key, properties, data, acker, .. } = message?;
        let (routing_key, body) = (routing_key.as_str(), Bytes::from(data));
        let refusal = match read(self.service, routing_key, &properties, &body) {
            Ok((slug, offer)) => self.accept_patiently(slug, offer).await?.err(),
            Err(refusal) => Some(refusal),
        };
        if let Some(refusal) = refusal {
            METRICS.count_refused(Source::Amqp, &refusal);
            tracing::warn!(routing_key, code = %refusal.code, field = refusal.field, "rejected a message");
            let link = self.rejections.get_or_try_init(|| self.service.broker.connect("rejections")).await?;
            let properties = rejection::mark(properties, &refusal.to_string(), self.service.settings.retention);
            link.publish(&self.service.broker.topology.rejected, routing_key, &body, properties)
                .await
                .context("cannot reject")?;
        }
        Ok(acker)
    }

    /// The outer error leaves the message with the broker; the inner one refuses it for good.
    async fn accept_patiently(&self, slug: &str, offer: Offer) -> anyhow::Result<Result<()>> {
        let (service, offers) = (self.service, [offer]);
        loop {
            match service.intake.accept(Address { slug, only_app: None, source: Source::Amqp }, &offers).await {
                Err(error) if error.code == Code::Unavailable => sleep(RETRY_PAUSE).await,
                decided => return Ok(decided.map(drop)),
            }
            if service.stop.run_until_cancelled(service.database.until_up()).await.is_none() || !self.link.is_open() {
                bail!("gave messages back, which the database was not there to take");
            }
        }
    }
}

fn read<'a>(
    service: &Service,
    routing_key: &'a str,
    properties: &BasicProperties,
    body: &Bytes,
) -> Result<(&'a str, Offer)> {
    let (slug, name) = routing_key
        .split_once('.')
        .ok_or_else(|| Error::invalid("routing key", "must be `<app_slug>.<event_name>`"))?;
    if body.starts_with(JAVA_STREAM_MAGIC) {
        let problem = "is a Java-serialised object; publish JSON, in Spring with a Jackson JSON message converter";
        return Err(Error::invalid("body", problem));
    }
    if properties.headers().as_ref().is_some_and(|headers| headers.contains_key("task")) {
        let problem =
            "is a Celery task (header `task`); publish the payload itself as JSON, with kombu's Producer or pika";
        return Err(Error::invalid("body", problem));
    }
    let key = properties.message_id().as_ref().map(ToString::to_string).filter(|key| !key.is_empty());
    Ok((slug, Offer::new(&service.settings, name.to_owned(), body, parse_json("body", body)?, key)?))
}
