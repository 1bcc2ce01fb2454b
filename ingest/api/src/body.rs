//! Reads a request's body within a limit of its own, and within one on all bodies of its kind together. Room is taken
//! as bytes arrive, so a request that stalls holds only what it has sent.

use std::hash::{BuildHasher, Hash, RandomState};
use std::mem::replace;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use hookhaul_shared::error::{Code, Error, Result};
use hookhaul_shared::turns::{Turn, Turns};
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

/// Less than a connection's own buffer, and bounded like it by the number of connections.
const UNCOUNTED: usize = 16 << 10;
/// A longer body never fits in the common room.
const LARGE: usize = 2 << 20;
const WAIT_FOR_ROOM: Duration = Duration::from_secs(20);
const WAIT_FOR_BODY: Duration = Duration::from_secs(30);
const DISCARD_FOR: Duration = Duration::from_secs(5);
const NO_ROOM: &str = "too many large requests are under way; try again";

/// Intake has a room of its own, which nothing else can fill.
pub static EVENTS: LazyLock<Room> = LazyLock::new(|| Room::new(16 << 20, 3));
pub static OTHERS: LazyLock<Room> = LazyLock::new(|| Room::new(8 << 20, 4));

pub struct Room {
    common: Semaphore,
    /// A body that does not fit waits for one of these, and is then read to its end. So bodies that have filled the
    /// room between them cannot all be waiting for more.
    turns: Turns<u64>,
    senders: RandomState,
}

pub struct ReadBody {
    pub bytes: Bytes,
    common: Option<SemaphorePermit<'static>>,
    turn: Option<Turn>,
}

impl Room {
    fn new(bytes: usize, turns: usize) -> Self {
        Self { common: Semaphore::new(bytes), turns: Turns::new(turns, 1), senders: RandomState::new() }
    }

    /// Each `sender` gets one turn at a time.
    pub async fn read(&'static self, sender: impl Hash, mut body: Body, limit: usize) -> Result<ReadBody> {
        let mut held_up = false;
        let reading = self.read_within(self.senders.hash_one(sender), &mut body, limit, &mut held_up);
        let read = timeout(WAIT_FOR_BODY, reading).await.unwrap_or_else(|_| {
            Err(if held_up { Error::unavailable(NO_ROOM) } else { Error::invalid("body", "did not arrive in time") })
        });
        if read.is_err() {
            // A client that is cut off while it is still sending sees a reset and not our answer.
            tokio::spawn(timeout(DISCARD_FOR, async move { while let Some(Ok(_)) = body.frame().await {} }));
        }
        read
    }

    /// `held_up` is set while it waits for room, and stays so if that took long: being late is then not the sender's fault.
    async fn read_within(
        &'static self,
        sender: u64,
        body: &mut Body,
        limit: usize,
        held_up: &mut bool,
    ) -> Result<ReadBody> {
        let declared = body.size_hint().lower().try_into().unwrap_or(usize::MAX);
        let (mut read, mut bytes) = (ReadBody { bytes: Bytes::new(), common: None, turn: None }, Vec::new());
        let check_size = |size| {
            let too_large = || Error::new(Code::PayloadTooLarge, format!("is too large: the limit is {limit} bytes"));
            if size > limit { Err(too_large().of_field("body")) } else { Ok(()) }
        };
        check_size(declared)?;
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| Error::invalid("body", format!("could not be read: {error}")))?;
            let Ok(data) = frame.into_data() else { continue };
            let size = bytes.len() + data.len();
            check_size(size)?;
            if size > UNCOUNTED && read.turn.is_none() {
                let (was_held_up, began) = (replace(held_up, true), Instant::now());
                self.make_room(sender, &mut read, size, size.max(declared) > LARGE).await?;
                *held_up = was_held_up || began.elapsed() > Duration::from_millis(100);
            }
            if data.len() == declared && bytes.is_empty() {
                return Ok(ReadBody { bytes: data, ..read });
            }
            // Pages that are reserved but not yet written take no memory.
            bytes.reserve(declared.saturating_sub(bytes.len()));
            bytes.extend_from_slice(&data);
        }
        Ok(ReadBody { bytes: bytes.into(), ..read })
    }

    async fn make_room(&'static self, sender: u64, read: &mut ReadBody, size: usize, is_large: bool) -> Result<()> {
        let more = size - read.common.as_ref().map_or(0, SemaphorePermit::num_permits);
        let waiting = async {
            tokio::select! {
                biased;
                Ok(more) = self.common.acquire_many(more as u32), if !is_large => match &mut read.common {
                    Some(held) => held.merge(more),
                    none => *none = Some(more),
                },
                turn = self.turns.take(sender) => (read.turn, read.common) = (Some(turn), None),
            }
        };
        timeout(WAIT_FOR_ROOM, waiting).await.map_err(|_| Error::unavailable(NO_ROOM))
    }
}
