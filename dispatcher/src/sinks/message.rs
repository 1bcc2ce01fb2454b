//! What a sink is given.

use bytes::Bytes;
use http::HeaderMap;

pub struct Message {
    pub headers: HeaderMap,
    pub body: Bytes,
}
