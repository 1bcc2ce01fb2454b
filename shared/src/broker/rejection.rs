//! How a message in the rejected queue says why it is there.

use std::time::Duration;

use lapin::BasicProperties;
use lapin::types::{AMQPValue, FieldTable};

const CAUSE: &str = "x-hookhaul-error";
/// A message's properties must fit in one frame.
const MOST_CAUSE_BYTES: usize = 1024;

pub fn mark(properties: BasicProperties, cause: &str, keep_for: Duration) -> BasicProperties {
    let properties = unmark(&properties);
    let mut headers = properties.headers().clone().unwrap_or_default();
    headers.insert(CAUSE.into(), AMQPValue::LongString(cause[..cause.floor_char_boundary(MOST_CAUSE_BYTES)].into()));
    properties.with_headers(headers).with_expiration(keep_for.as_millis().to_string().into())
}

/// A message that the broker moved there itself has the broker's word for it.
pub fn cause(properties: &BasicProperties) -> Option<String> {
    let headers = properties.headers().as_ref()?.inner();
    let cause = headers.get(CAUSE).or_else(|| headers.get("x-first-death-reason"))?;
    cause.as_long_string().map(|text| String::from_utf8_lossy(text.as_bytes()).into_owned())
}

/// The publisher's properties, fit to be published again by us. That leaves out `user_id`, which the
/// broker would check against our user, `expiration`, and the headers that it or we added.
pub fn unmark(properties: &BasicProperties) -> BasicProperties {
    let mut headers = FieldTable::default();
    for (name, value) in properties.headers().iter().flat_map(FieldTable::inner) {
        let added = [CAUSE, "x-delivery-count", "x-death", "x-first-death", "x-last-death"];
        if !added.iter().any(|added| name.as_str().starts_with(added)) {
            headers.insert(name.clone(), value.clone());
        }
    }
    let mut kept = BasicProperties::default().with_headers(headers);
    kept = properties.content_type().iter().cloned().fold(kept, BasicProperties::with_content_type);
    kept = properties.content_encoding().iter().cloned().fold(kept, BasicProperties::with_content_encoding);
    kept = properties.priority().iter().copied().fold(kept, BasicProperties::with_priority);
    kept = properties.correlation_id().iter().cloned().fold(kept, BasicProperties::with_correlation_id);
    kept = properties.reply_to().iter().cloned().fold(kept, BasicProperties::with_reply_to);
    kept = properties.message_id().iter().cloned().fold(kept, BasicProperties::with_message_id);
    kept = properties.timestamp().iter().copied().fold(kept, BasicProperties::with_timestamp);
    kept = properties.kind().iter().cloned().fold(kept, BasicProperties::with_type);
    properties.app_id().iter().cloned().fold(kept, BasicProperties::with_app_id)
}
