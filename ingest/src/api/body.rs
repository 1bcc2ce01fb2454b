//! Reads a request's body within a limit of its own, and within one on all bodies together.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::sync::SemaphorePermit;
use tokio::time::timeout;

use crate::error::{Code, Error, Result};
use crate::service::Service;

const WAIT_FOR_ROOM: Duration = Duration::from_secs(5);
const WAIT_FOR_BODY: Duration = Duration::from_secs(30);
const DISCARD_FOR: Duration = Duration::from_secs(5);

pub struct ReadBody<'a> {
    pub bytes: Bytes,
    _room: SemaphorePermit<'a>,
}

pub async fn read_body(service: &Service, mut body: Body, limit: usize) -> Result<ReadBody<'_>> {
    let read = read_within(service, &mut body, limit).await;
    if read.is_err() {
        // A client that is cut off while it is still sending sees a reset and not our answer.
        tokio::spawn(timeout(DISCARD_FOR, async move { while let Some(Ok(_)) = body.frame().await {} }));
    }
    read
}

async fn read_within<'a>(service: &'a Service, body: &mut Body, limit: usize) -> Result<ReadBody<'a>> {
    let too_large =
        || Error::new(Code::PayloadTooLarge, format!("is too large: the limit is {limit} bytes")).of_field("body");
    let expected = body.size_hint().exact().unwrap_or(limit as u64);
    if expected > limit as u64 {
        return Err(too_large());
    }
    let room = timeout(WAIT_FOR_ROOM, service.body_bytes.acquire_many(expected as u32)).await.ok().and_then(Result::ok);
    let room = room.ok_or_else(|| Error::unavailable("too many large requests are under way; try again"))?;

    let collected = timeout(WAIT_FOR_BODY, Limited::new(body, limit).collect()).await;
    match collected.map_err(|_| Error::invalid("body", "did not arrive in time"))? {
        Ok(collected) => Ok(ReadBody { bytes: collected.to_bytes(), _room: room }),
        Err(error) if error.is::<LengthLimitError>() => Err(too_large()),
        Err(error) => Err(Error::invalid("body", format!("could not be read: {error}"))),
    }
}
