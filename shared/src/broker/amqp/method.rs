//! The methods in use, each as its class and its number.

use bytes::Bytes;

use super::error::{Error, Result};
use super::wire::{Reader, Writer};

pub type Id = (u16, u16);

pub const BASIC: u16 = 60;

pub const CONNECTION_START: Id = (10, 10);
pub const CONNECTION_START_OK: Id = (10, 11);
pub const CONNECTION_SECURE: Id = (10, 20);
pub const CONNECTION_SECURE_OK: Id = (10, 21);
pub const CONNECTION_TUNE: Id = (10, 30);
pub const CONNECTION_TUNE_OK: Id = (10, 31);
pub const CONNECTION_OPEN: Id = (10, 40);
pub const CONNECTION_CLOSE: Id = (10, 50);
pub const CONNECTION_CLOSE_OK: Id = (10, 51);
pub const CONNECTION_BLOCKED: Id = (10, 60);
pub const CONNECTION_UNBLOCKED: Id = (10, 61);
pub const CHANNEL_OPEN: Id = (20, 10);
pub const CHANNEL_FLOW: Id = (20, 20);
pub const CHANNEL_CLOSE: Id = (20, 40);
pub const CHANNEL_CLOSE_OK: Id = (20, 41);
pub const EXCHANGE_DECLARE: Id = (40, 10);
pub const QUEUE_DECLARE: Id = (50, 10);
pub const QUEUE_BIND: Id = (50, 20);
pub const QOS: Id = (BASIC, 10);
pub const CONSUME: Id = (BASIC, 20);
pub const CANCEL: Id = (BASIC, 30);
pub const PUBLISH: Id = (BASIC, 40);
pub const RETURN: Id = (BASIC, 50);
pub const DELIVER: Id = (BASIC, 60);
pub const GET: Id = (BASIC, 70);
pub const GET_OK: Id = (BASIC, 71);
pub const ACK: Id = (BASIC, 80);
pub const REJECT: Id = (BASIC, 90);
pub const NACK: Id = (BASIC, 120);
pub const CONFIRM_SELECT: Id = (85, 10);

/// Begins a method, for its arguments to follow.
pub fn method((class, number): Id) -> Writer {
    Writer::default().u16(class).u16(number)
}

/// One that the broker sent.
pub struct Method {
    pub id: Id,
    pub arguments: Bytes,
}

impl Method {
    pub fn read(payload: Bytes) -> Result<Self> {
        let mut reader = Reader(&payload);
        Ok(Self { id: (reader.u16()?, reader.u16()?), arguments: payload.slice_ref(reader.0) })
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader(&self.arguments)
    }

    /// Why the broker closes the channel or the connection.
    pub fn complaint(&self) -> Result<Error> {
        let mut reader = self.reader();
        Ok(Error::Closed { code: reader.u16()?, text: String::from_utf8_lossy(reader.short_string()?).into_owned() })
    }
}
