//! How a message in the rejected queue says why it is there, since when, and whose it is.

use std::cmp::Reverse;
use std::time::Duration;

use super::amqp::{Delivery, MOST_BODY_BYTES, Properties, Property, Table, Value};
use crate::model::{AppId, Time};

const CAUSE: &str = "x-hookhaul-error";
/// Stays on through a redrive, and no other app may then accept the message.
const APP: &str = "x-hookhaul-app-id";
/// In milliseconds since 1970.
const REJECTED_AT: &str = "x-hookhaul-rejected-at";
const LEFT_OUT: &str = "x-hookhaul-headers-left-out";
/// What we or the broker added. `CC` and `BCC` have done their routing, and would do it again.
const ADDED: [&str; 8] = [CAUSE, APP, REJECTED_AT, LEFT_OUT, "x-delivery-count", "x-death", "CC", "BCC"];
const ADDED_PREFIXES: [&str; 2] = ["x-first-death-", "x-last-death-"];
const MOST_CAUSE_BYTES: usize = 1024;
/// RabbitMQ refuses a longer one.
const LONGEST_EXPIRATION: Duration = Duration::from_hours(10 * 365 * 24);

/// Whose a rejected message is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    App(AppId),
    /// No app had its slug, so it is for the first that does.
    Nobody,
    /// The broker moved it, or a release that did not note the app.
    Unrecorded,
}

pub struct Rejection {
    pub cause: String,
    pub owner: Owner,
    pub at: Option<Time>,
}

impl Rejection {
    pub fn of(message: &Delivery) -> Self {
        let headers = message.properties.headers();
        let app = app_of(&message.properties).map(Owner::App);
        // We take this header off, so it means that the broker moved the message itself.
        if let Some(death) = headers.get("x-death").and_then(|deaths| deaths.items().next()) {
            let cause = match death.get("reason").and_then(Value::text).unwrap_or_default() {
                "rejected" if message.size > MOST_BODY_BYTES as u64 => "body: is far larger than MAX_PAYLOAD_BYTES",
                "rejected" => "too large for RabbitMQ to take again with its cause",
                reason => reason,
            };
            let at = death.get("time").and_then(Value::long).and_then(Time::from_timestamp_secs);
            return Self { cause: cause.to_owned(), owner: app.unwrap_or(Owner::Unrecorded), at };
        }
        let cause = headers.get(CAUSE).and_then(Value::text).unwrap_or_default();
        let at = headers.get(REJECTED_AT).and_then(Value::long).and_then(Time::from_timestamp_millis);
        let had_no_app = at.is_some() || cause.starts_with("no such app");
        let owner = app.unwrap_or(if had_no_app { Owner::Nobody } else { Owner::Unrecorded });
        Self { cause: cause.to_owned(), owner, at }
    }

    /// Whether `app` had its slug already when the message was rejected.
    pub fn came_after(&self, app: AppId) -> bool {
        self.at.is_some_and(|at| app.time() < at)
    }
}

/// The app's slug in a routing key, if it can be one.
pub fn slug_of(routing_key: &[u8]) -> Option<&str> {
    let slug = routing_key.split(|byte| *byte == b'.').next()?;
    str::from_utf8(slug).ok().filter(|slug| !slug.contains('\0'))
}

/// The only app that may have this message, if it has been rejected before.
pub fn app_of(properties: &Properties) -> Option<AppId> {
    properties.headers().get(APP)?.text()?.parse().ok()
}

/// The properties for the rejected queue, in at most `room` bytes.
pub fn mark(properties: &Properties, cause: &str, app: Option<AppId>, keep_for: Duration, room: usize) -> Properties {
    let ours = naming(app)
        .with_text(CAUSE, &cause[..cause.floor_char_boundary(MOST_CAUSE_BYTES)])
        .with_long(REJECTED_AT, chrono::Utc::now().timestamp_millis());
    let expiration = keep_for.min(LONGEST_EXPIRATION).as_millis().to_string();
    with_our_headers(properties.clone().with(Property::Expiration, expiration), ours, room)
}

/// The properties for submitting a message again, to `app` alone, in at most `room` bytes.
pub fn unmark(properties: &Properties, app: Option<AppId>, room: usize) -> Properties {
    with_our_headers(properties.clone().without(Property::Expiration), naming(app), room)
}

fn naming(app: Option<AppId>) -> Table {
    app.into_iter().fold(Table::default(), |table, app| table.with_text(APP, &app.to_string()))
}

/// `user_id` goes, since the broker would check it against our user. Properties must fit in one frame, so
/// the publisher's largest headers make way if need be, and those that Hookhaul reads do so last.
fn with_our_headers(properties: Properties, mut ours: Table, room: usize) -> Properties {
    let (headers, properties) = (properties.headers(), properties.without(Property::UserId).persistent());
    let mut theirs: Vec<_> = headers.fields().filter(|(name, _)| !is_added(name)).collect();
    let joined = |theirs: &[(&[u8], Value)], ours: &Table| {
        properties.clone().with_headers(theirs.iter().copied().chain(ours.fields()).collect())
    };
    let whole = joined(&theirs, &ours);
    if whole.size() <= room {
        return whole;
    }
    let mut excess = joined(&theirs, &ours.clone().with_long(LEFT_OUT, 0)).size().saturating_sub(room);
    let is_read = |name: &[u8]| name == b"task" || name.starts_with(b"x-hookhaul-");
    theirs.sort_by_key(|(name, value)| (is_read(name), Reverse(name.len() + value.size())));
    let in_the_way = theirs.iter().take_while(|(name, value)| {
        let is_needed = excess > 0;
        excess = excess.saturating_sub(2 + name.len() + value.size());
        is_needed
    });
    let left_out = in_the_way.count();
    ours = ours.with_long(LEFT_OUT, left_out as i64);
    joined(&theirs[left_out..], &ours)
}

fn is_added(name: &[u8]) -> bool {
    ADDED.iter().any(|added| name == added.as_bytes())
        || ADDED_PREFIXES.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded!())]

        #[test]
        fn marked_properties_fit_their_frame_and_name_their_app(
            sizes in prop::collection::vec(prop_oneof![0..20usize, 0..3000usize], 0..12), cause in ".{0,600}",
        ) {
            let headers = Table::default().with_text("task", "t");
            let headers = sizes.iter().fold(headers, |headers, size| headers.with_text("h", &"x".repeat(*size)));
            let (theirs, app) = (Properties::default().with_headers(headers), AppId::mint());
            let marked = mark(&theirs, &cause, Some(app), Duration::MAX, 4000);

            prop_assert!(marked.size() <= 4000);
            prop_assert_eq!(app_of(&unmark(&marked, app_of(&marked), 4000)), Some(app));
            let headers = marked.headers();
            let left_out = headers.get(LEFT_OUT).and_then(Value::long).unwrap_or(0) as usize;
            prop_assert_eq!(headers.fields().filter(|(name, _)| name == b"h").count() + left_out, sizes.len());
            prop_assert!(headers.get("task").is_some() && (left_out == 0 || theirs.size() > 2500));
        }
    }
}
