//! A polled endpoint as Svix has it: a stream that any number of readers go through, each at its own pace.
//!
//! A reader who reaches the end polls the endpoint and appends what comes. Events commit in another order than that of
//! their ids, so a reader who went by those would skip some.

use std::fmt;
use std::str::FromStr;

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::check_range;
use hookhaul_shared::model::{EventId, Time, check_uid};
use hookhaul_shared::store::{NoColumns, Statement, column};
use hookhaul_shared::{row, sql};

use super::{MOST_BYTES, Poll, Poller, poll, token_of};
use crate::access::Caller;
use crate::payloads::{Content, Typed};
use crate::redaction::Redaction;
use crate::svix::messages::Message;

const MOST_CONSUMERS: i64 = 100;
/// For one answer, whose filter may pass nothing that they bring.
const MOST_POLLS: usize = 10;

/// Where a reader goes on.
#[derive(Debug, Clone, Copy, Default)]
pub struct Place {
    position: i64,
    /// Events from before this are passed over, even if they are appended later.
    pub since: Time,
}

impl Place {
    pub fn at(since: Time) -> Self {
        Self { position: 0, since: since.max(Time::UNIX_EPOCH) }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}_{}", self.position, self.since.timestamp_millis())
    }
}

impl FromStr for Place {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = |(position, since): (&str, &str)| {
            Some(Self {
                position: position.parse().ok()?,
                ..Self::at(Time::from_timestamp_millis(since.parse().ok()?)?)
            })
        };
        text.split_once('_').and_then(read).ok_or("must be the `iterator` of an earlier answer")
    }
}

pub struct Wanted {
    pub limit: i64,
    pub name: Option<String>,
    pub channel: Option<String>,
}

pub struct Stretch {
    pub messages: Vec<(Message, Content)>,
    pub next: Place,
    pub is_done: bool,
}

row! {
    struct Stored {
        position: i64,
        found: i64,
        content_type: Option<String>,
        payload: Vec<u8>,
        ..message: Message,
    }
}

pub async fn read(poller: &Poller, from: Place, wanted: &Wanted) -> Result<Stretch> {
    check_range("query.limit", wanted.limit, 1..=250)?;
    let mut stretch = read_appended(poller, from, wanted).await?;
    for _ in 0..MOST_POLLS {
        if !stretch.is_done || !append(poller).await? {
            return Ok(stretch);
        }
        stretch = read_appended(poller, from, wanted).await?;
    }
    Ok(Stretch { is_done: false, ..stretch })
}

/// An event whose payload has been erased is passed over.
async fn read_appended(poller: &Poller, from: Place, Wanted { limit, name, channel }: &Wanted) -> Result<Stretch> {
    const END: Statement<i64> = sql!(i64 => "SELECT coalesce(max(position), 0) FROM streams WHERE endpoint_id = $1");
    const NEXT: Statement<Stored> = sql!(Stored => "
        SELECT * FROM (
            SELECT *, count(*) OVER () AS found, sum(bytes) OVER (ORDER BY position) - bytes AS bytes_before FROM (
                SELECT position, event.* FROM streams CROSS JOIN LATERAL (
                    SELECT id, imported_id, uid, name, channels, tags, deliver_at, content_type, payload,
                           coalesce(unpacked_bytes, length(payload)) AS bytes
                    FROM events WHERE app_id = $1 AND id = event_id AND payload IS NOT NULL
                       AND ($6::text IS NULL OR name = $6) AND ($7::text IS NULL OR $7 = ANY(channels)) LIMIT 1) AS event
                WHERE endpoint_id = $2 AND position > $3 AND position <= $4 AND event_id >= $5
                ORDER BY position LIMIT $8::bigint + 1) AS next) AS sized
        WHERE bytes_before < $9::bigint ORDER BY position LIMIT $8");
    let (search, first) = (poller.database.search().await?, EventId::first_at(from.since));
    let end = search.query_one(END, &[&poller.endpoint]).await?;
    let rows = search
        .query(NEXT, &[&poller.app, &poller.endpoint, &from.position, &end, &first, name, channel, limit, &MOST_BYTES])
        .await?;
    let cut_at = rows.last().filter(|last| last.found > rows.len() as i64).map(|last| last.position);
    // These are deliveries, from which nothing is redacted.
    let whole = Redaction::new(&Caller::SYSTEM, &[], false);
    let messages = rows.into_iter().map(|Stored { content_type, payload, message, .. }| {
        let content = Typed { id: message.id, content_type, payload }.shown(&whole)?;
        Ok((message, content))
    });
    Ok(Stretch {
        messages: messages.collect::<Result<_>>()?,
        next: Place { position: cut_at.unwrap_or(end.max(from.position)), ..from },
        is_done: cut_at.is_none(),
    })
}

/// Whether there was anything. It is acknowledged only once it is in the stream, so a crash repeats it at worst.
async fn append(poller: &Poller) -> Result<bool> {
    const TAKE_TURN: Statement<NoColumns> =
        sql!("SELECT FROM pg_advisory_xact_lock(hashtext('hookhaul stream'), hashtext($1::uuid::text))");
    const APPEND: Statement<NoColumns> = sql!(
        "INSERT INTO streams (endpoint_id, event_id) SELECT $1, id FROM unnest($2::uuid[]) WITH ORDINALITY AS new (id, place) ORDER BY place"
    );
    let polled = poll(poller.clone(), Poll { limit: Some(250), ..Poll::default() }).await?;
    let Some(cursor) = polled.cursor else { return Ok(false) };
    let transaction = poller.database.transaction().await?;
    transaction.execute(TAKE_TURN, &[&poller.endpoint]).await?;
    transaction.execute(APPEND, &[&poller.endpoint, &column(&polled.data, |event| event.event_id)]).await?;
    transaction.commit().await?;
    poller.settle(Some(token_of(&cursor)?)).await?;
    Ok(true)
}

/// A consumer that is not known is at the start.
pub async fn place_of(poller: &Poller, consumer: &str) -> Result<Place> {
    const FIND: Statement<String> =
        sql!(String => "SELECT place FROM stream_consumers WHERE endpoint_id = $1 AND name = $2");
    check_consumer(consumer)?;
    let place = poller.database.query_opt(FIND, &[&poller.endpoint, &consumer]).await?;
    place.map_or_else(|| Ok(Place::default()), |place| place.parse().map_err(Error::internal))
}

pub async fn move_to(poller: &Poller, consumer: &str, place: Place) -> Result<()> {
    const MOVE: Statement<NoColumns> = sql!(
        "
        INSERT INTO stream_consumers (endpoint_id, name, place)
        SELECT $1, $2, $3 WHERE (SELECT count(*) FROM stream_consumers WHERE endpoint_id = $1 AND name <> $2) < $4
            OR EXISTS (SELECT FROM stream_consumers WHERE endpoint_id = $1 AND name = $2)
        ON CONFLICT (endpoint_id, name) DO UPDATE SET place = $3, moved_at = now()"
    );
    check_consumer(consumer)?;
    match poller.database.execute(MOVE, &[&poller.endpoint, &consumer, &place.to_string(), &MOST_CONSUMERS]).await? {
        0 => Err(Error::invalid(
            "path.consumer_id",
            format!("the endpoint has {MOST_CONSUMERS} consumers, which is the most"),
        )),
        _ => Ok(()),
    }
}

fn check_consumer(name: &str) -> Result<()> {
    check_uid(name).map_err(|error| Error::invalid("path.consumer_id", error.problem))
}
