//! Puts messages together from their frames, in bounded memory.

use std::sync::Arc;

use bytes::Bytes;
use tokio::io::AsyncRead;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::error::{Error, Result};
use super::frame::{BEFORE_PROPERTIES, BODY, FrameReader, HEADER, MOST_FRAME_BYTES};
use super::method::{self, Method};
use super::properties::Properties;
use super::wire::Reader;

/// The largest body that is kept, which is also the most that RabbitMQ 4 takes by default.
pub const MOST_BODY_BYTES: usize = 16 << 20;
/// Of all the messages of one connection that are in memory. Past it the socket is not read.
pub(super) const MOST_HELD_BYTES: usize = 32 << 20;

#[derive(Debug)]
pub struct Delivery {
    pub tag: u64,
    pub routing_key: Bytes,
    pub properties: Properties,
    pub data: Bytes,
    /// Of the body, whether or not it was kept.
    pub size: u64,
    /// False if the body or the properties were too large to keep, and are empty here.
    pub is_whole: bool,
}

/// Gives its room back when the last slice of it is dropped.
struct Held {
    bytes: Vec<u8>,
    _room: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Reads the content that follows a `deliver`, a `get-ok` or a `return`.
pub(super) async fn read_message(
    frames: &mut FrameReader<impl AsyncRead + Unpin>,
    method: &Method,
    room: &Arc<Semaphore>,
    most_body_bytes: usize,
) -> Result<Delivery> {
    let (tag, _, routing_key) = envelope(method)?;
    let (size, properties, property_bytes) = read_header(frames).await?;
    let kept = if size <= most_body_bytes as u64 { size as usize } else { 0 };
    let wanted = (kept + property_bytes) as u32;
    let room = room.clone().acquire_many_owned(wanted).await.map_err(|_| Error::Cancelled)?;

    let (mut bytes, mut read) = (vec![0; kept], 0);
    while read < size {
        let (BODY, part) = frames.begin().await? else { return Err(Error::Malformed) };
        let end = read.checked_add(part as u64).filter(|end| *end <= size).ok_or(Error::Malformed)?;
        if kept == 0 {
            frames.skip(part).await?;
        } else {
            frames.fill(&mut bytes[read as usize..end as usize]).await?;
            frames.end().await?;
        }
        read = end;
    }
    Ok(Delivery {
        tag,
        routing_key: method.arguments.slice_ref(routing_key),
        is_whole: properties.is_some() && kept as u64 == size,
        properties: properties.unwrap_or_default(),
        data: Bytes::from_owner(Held { bytes, _room: room }),
        size,
    })
}

/// The delivery tag, the exchange and the routing key.
pub(super) fn envelope(method: &Method) -> Result<(u64, &[u8], &[u8])> {
    let mut reader = method.reader();
    let tag = if method.id == method::RETURN {
        let (_code, _text) = (reader.u16()?, reader.short_string()?);
        0
    } else {
        if method.id == method::DELIVER {
            let _consumer = reader.short_string()?;
        }
        let (tag, _redelivered) = (reader.u64()?, reader.u8()?);
        tag
    };
    Ok((tag, reader.short_string()?, reader.short_string()?))
}

/// The body's size, the properties if they can be read, and how much memory those take.
async fn read_header(frames: &mut FrameReader<impl AsyncRead + Unpin>) -> Result<(u64, Option<Properties>, usize)> {
    let (HEADER, size @ BEFORE_PROPERTIES..) = frames.begin().await? else { return Err(Error::Malformed) };
    let mut start = [0; BEFORE_PROPERTIES];
    frames.fill(&mut start).await?;
    let (body_size, rest) = (Reader(&start[4..]).u64()?, size - BEFORE_PROPERTIES);
    if rest > MOST_FRAME_BYTES {
        frames.skip(rest).await?;
        return Ok((body_size, None, 0));
    }
    Ok((body_size, Properties::read(&frames.take(rest).await?).ok(), rest))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures_util::FutureExt;
    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::super::frame::{FrameWriter, Outgoing};
    use super::super::method::method;
    use super::super::{Property, Table};
    use super::*;

    async fn on_the_wire(properties: &Properties, body: Vec<u8>, frame_max: usize) -> Vec<u8> {
        let deliver = method(method::DELIVER).short_string("c").u64(7).u8(0).short_string("x").short_string(b"\xff.a");
        let outgoing = Outgoing::of(deliver).unwrap().with_content(properties, body.into(), frame_max).unwrap();
        let mut wire = Vec::new();
        let mut writer = FrameWriter::new(&mut wire);
        writer.write(outgoing, frame_max).await.unwrap();
        writer.flush().await.unwrap();
        wire
    }

    async fn read(wire: &[u8], room: &Arc<Semaphore>, most_body_bytes: usize) -> Result<Delivery> {
        let mut frames = FrameReader::new(wire, Duration::from_secs(60));
        let method = frames.method().await?;
        read_message(&mut frames, &method, room, most_body_bytes).await
    }

    fn room(bytes: usize) -> Arc<Semaphore> {
        Arc::new(Semaphore::new(bytes))
    }

    #[tokio::test]
    async fn reading_waits_until_earlier_bodies_are_dropped() {
        let (wire, room) = (on_the_wire(&Properties::default(), vec![1; 600], 100).await, room(1000));
        let slice = read(&wire, &room, 600).await.unwrap().data.slice(..1);
        assert!(read(&wire, &room, 600).now_or_never().is_none());
        drop(slice);
        assert_eq!(read(&wire, &room, 600).await.unwrap().data, vec![1; 600]);
    }

    #[tokio::test]
    async fn what_is_too_large_is_passed_over() {
        let wire = on_the_wire(&Properties::default(), vec![1; 601], 100).await;
        let message = read(&wire, &room(10), 600).await.unwrap();
        assert_eq!((message.is_whole, message.size, message.data.len()), (false, 601, 0));

        let headers = Table::default().with_text("large", &"x".repeat(MOST_FRAME_BYTES));
        let wire = on_the_wire(&Properties::default().with_headers(headers), vec![1], 2 * MOST_FRAME_BYTES).await;
        let message = read(&wire, &room(10), 600).await.unwrap();
        assert_eq!((message.is_whole, message.properties), (false, Properties::default()));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, ..crate::seeded!() })]

        #[test]
        fn a_message_comes_through_and_no_damage_to_it_panics(
            id in prop::collection::vec(any::<u8>(), 0..20),
            body in prop::collection::vec(any::<u8>(), 0..120),
            damage in prop::collection::vec(any::<(Index, u8)>(), 1..4),
        ) {
            tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
                let (properties, room) = (Properties::default().with(Property::MessageId, id), room(MOST_HELD_BYTES));
                let mut wire = on_the_wire(&properties, body.clone(), 50).await;
                let message = read(&wire, &room, 1000).await.unwrap();
                assert_eq!((message.tag, &message.routing_key[..]), (7, &b"\xff.a"[..]));
                assert_eq!((message.properties, &message.data[..]), (properties, &body[..]));

                for (place, byte) in damage {
                    *place.get_mut(&mut wire) = byte;
                }
                let _ = read(&wire, &room, 1000).await;
            });
        }
    }
}
