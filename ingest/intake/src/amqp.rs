//! Events from the ingest queue. A message is acknowledged only once its event is committed, or once
//! the broker has confirmed it into the rejected queue. While the database is down it stays unacknowledged.

use std::pin::pin;
use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use bytes::Bytes;
use futures_util::StreamExt;
use hookhaul_shared::broker::{Link, Purpose, rejection};
use hookhaul_shared::error::{Code, Error, Result};
use hookhaul_shared::input::parse_json;
use lapin::message::Delivery;
use lapin::options::BasicAckOptions;
use lapin::{Acker, BasicProperties};
use tokio::sync::OnceCell;
use tokio::time::sleep;

use crate::intake::{Address, Intake};
use crate::metrics::{METRICS, Source};
use crate::offer::Offer;

/// The broker counts prefetch in messages, so the count follows from the largest payload.
const PREFETCH_BYTES: usize = 128 << 20;
const RETRY_PAUSE: Duration = Duration::from_millis(250);
const JAVA_STREAM_MAGIC: &[u8] = b"\xac\xed\x00\x05";

pub async fn consume(intake: &Intake) {
    let session = async |link: Link| {
        Session { intake, link: &link, rejections: OnceCell::new() }.run().await?;
        link.close().await;
        Ok(())
    };
    intake.broker.supervise(Purpose::Intake, &intake.stop, &session).await;
}

struct Session<'a> {
    intake: &'a Intake,
    link: &'a Link,
    rejections: OnceCell<Link>,
}

impl Session<'_> {
    async fn run(&self) -> anyhow::Result<()> {
        let intake = self.intake;
        // Each delivery counts against a message's limit, so none is taken that cannot be committed.
        if intake.stop.run_until_cancelled(intake.database.until_up()).await.is_none() {
            return Ok(());
        }
        let prefetch = (PREFETCH_BYTES / intake.settings.max_payload_bytes).clamp(16, 512);
        let consumer = self.link.consume(&intake.broker.topology.ingest, prefetch as u16).await?;
        let messages = consumer.take_until(intake.stop.cancelled());
        let mut settled = pin!(messages.map(|message| self.settle(message)).buffered(prefetch).ready_chunks(prefetch));
        while let Some(batch) = settled.next().await {
            if let Some(last) = batch.iter().map_while(|settled| settled.as_ref().ok()).last() {
                last.ack(BasicAckOptions { multiple: true }).await?;
            }
            batch.into_iter().try_for_each(|settled| settled.map(drop))?;
        }
        ensure!(intake.stop.is_cancelled(), "the consumer was cancelled");
        Ok(())
    }

    async fn settle(&self, message: lapin::Result<Delivery>) -> anyhow::Result<Acker> {
        let Delivery { routing_key, properties, data, acker, .. } = message?;
        let (routing_key, body) = (routing_key.as_str(), Bytes::from(data));
        let refusal = match read(self.intake, routing_key, &properties, &body) {
            Ok((slug, offer)) => self.accept_patiently(slug, offer).await?.err(),
            Err(refusal) => Some(refusal),
        };
        if let Some(refusal) = refusal {
            METRICS.count_refused(Source::Amqp, &refusal);
            tracing::warn!(routing_key, code = %refusal.code, field = refusal.field, "rejected a message");
            let link = self.rejections.get_or_try_init(|| self.intake.broker.connect("rejections")).await?;
            let properties = rejection::mark(properties, &refusal.to_string(), self.intake.settings.retention);
            link.publish(&self.intake.broker.topology.rejected, routing_key, &body, properties)
                .await
                .context("cannot reject")?;
        }
        Ok(acker)
    }

    /// The outer error leaves the message with the broker; the inner one refuses it for good.
    async fn accept_patiently(&self, slug: &str, offer: Offer) -> anyhow::Result<Result<()>> {
        let (intake, offers) = (self.intake, [offer]);
        loop {
            match intake.accept(Address { slug, only_app: None, source: Source::Amqp }, &offers).await {
                Err(error) if error.code == Code::Unavailable => sleep(RETRY_PAUSE).await,
                decided => return Ok(decided.map(drop)),
            }
            if intake.stop.run_until_cancelled(intake.database.until_up()).await.is_none() || !self.link.is_open() {
                bail!("gave messages back, which the database was not there to take");
            }
        }
    }
}

fn read<'a>(
    intake: &Intake,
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
    Ok((slug, Offer::new(&intake.settings, name.to_owned(), body, parse_json("body", body)?, key)?))
}
