//! Reading stored payloads, and searching them.

use hookhaul_intake::matching::Text;
use hookhaul_shared::error::Result;
use hookhaul_shared::model::EventId;
use hookhaul_shared::store::packing::unpack_payload;
use hookhaul_shared::store::{Statement, StoreError};
use hookhaul_shared::{row, sql};
use memchr::memmem;
use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::access::{OpenApp, ViewPayloads};
use crate::redaction::Redaction;

const PAGE_EVENTS: i64 = 2000;
const PAGE_BYTES: i64 = 2 << 20;

row! {
    struct Stored {
        id: EventId,
        payload: Vec<u8>,
    }
}

/// An event's payload, or else its body. All are null once it is erased.
#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Content {
    #[schema(value_type = Value)]
    pub payload: Option<Box<RawValue>>,
    /// In place of `payload`. What is not UTF-8 in it is shown as U+FFFD.
    pub body: Option<String>,
    pub content_type: Option<String>,
    /// There is one, which the scope `support` is not shown. Left out otherwise.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub payload_withheld: bool,
}

impl Content {
    pub fn is_erased(&self) -> bool {
        self.payload.is_none() && self.body.is_none() && !self.payload_withheld
    }
}

row! {
    pub struct Typed {
        pub id: EventId,
        pub content_type: Option<String>,
        pub payload: Vec<u8>,
    }
}

impl Typed {
    pub fn shown(self, redaction: &Redaction) -> Result<Content> {
        let Self { id, content_type, payload } = self;
        if redaction.hides_payloads {
            return Ok(Content { content_type, payload_withheld: true, ..Content::default() });
        }
        let text = redaction.content(String::from_utf8_lossy(&unpack_payload(payload, id)?).into_owned());
        if content_type.is_some() {
            return Ok(Content { body: Some(text), content_type, ..Content::default() });
        }
        let not_json = |error| StoreError::Unreadable(format!("the payload of {id} is damaged: {error}"));
        Ok(Content { payload: Some(RawValue::from_string(text).map_err(not_json)?), ..Content::default() })
    }
}

pub async fn read(app: &OpenApp, id: EventId) -> Result<Content> {
    let read = sql!(Typed => "SELECT id, content_type, payload FROM events WHERE app_id = $1 AND id = $2 AND payload IS NOT NULL");
    let redaction = app.redaction.clone();
    match app.database.query_opt(read, &[&app.id, &id]).await? {
        Some(stored) if redaction.has_paths() => {
            app.service.intake.workers.run(None, move |_| Ok(stored.shown(&redaction))).await?
        }
        Some(stored) => stored.shown(&redaction),
        None => Ok(Content::default()),
    }
}

/// The events between two ids whose payloads hold the text, newest first, until there are `enough`.
pub async fn search(
    app: &OpenApp,
    (first, last): (EventId, EventId),
    name: Option<&str>,
    text: &str,
    enough: impl Fn(&[EventId]) -> bool,
) -> Result<Vec<EventId>> {
    const NEXT_PAGE: Statement<Stored> = sql!(Stored => "
        SELECT id, payload FROM (
            SELECT id, payload, sum(length(payload)) OVER (ORDER BY id DESC) - length(payload) AS bytes_before FROM events
            WHERE app_id = $1 AND id >= $2 AND id < $3 AND ($4::text IS NULL OR is_named(name, $4)) AND payload IS NOT NULL
            ORDER BY id DESC LIMIT $5) AS next
        WHERE bytes_before < $6::bigint");
    app.caller.check::<ViewPayloads>().map_err(|error| error.of_field("payload_contains"))?;
    let (mut found, mut before) = (Vec::new(), last);
    while !enough(&found) {
        let search = app.database.search().await?;
        let page = search.query(NEXT_PAGE, &[&app.id, &first, &before, &name, &PAGE_EVENTS, &PAGE_BYTES]).await?;
        search.commit().await?;
        let Some(oldest) = page.last() else { break };
        before = oldest.id;
        let (sought, redaction) = (Sought::new(text), app.redaction.clone());
        let matching = app.service.intake.workers.run(None, move |slices| {
            let mut matching = Vec::new();
            for Stored { id, payload } in page {
                slices.proceed()?;
                let Ok(payload) =
                    unpack_payload(payload, id).inspect_err(|error| tracing::error!(%error, "cannot search a payload"))
                else {
                    continue;
                };
                let shown = redaction.content(String::from_utf8_lossy(&payload).into_owned());
                matching.extend(sought.is_in(&shown).then_some(id));
            }
            Ok(matching)
        });
        found.extend(matching.await?);
    }
    Ok(found)
}

/// Text is found in any case, however the payload escapes it, and however either of them is spaced as JSON.
struct Sought {
    as_typed: String,
    as_json: String,
}

impl Sought {
    fn new(text: &str) -> Self {
        Self { as_typed: text.to_lowercase(), as_json: plain(text) }
    }

    fn is_in(&self, payload: &str) -> bool {
        let holds =
            |payload: &str, text: &str| !text.is_empty() && memmem::find(payload.as_bytes(), text.as_bytes()).is_some();
        if holds(&payload.to_lowercase(), &self.as_typed) {
            return true;
        }
        if !payload.contains('\\') && !self.as_typed.contains(['"', '\\']) {
            return false;
        }
        let payload = plain(payload);
        holds(&payload, &self.as_typed) || self.as_typed.contains('"') && holds(&payload, &self.as_json)
    }
}

/// JSON, or a piece of it that starts outside a string: in lower case, with no escapes, and no space between tokens.
fn plain(json: &str) -> String {
    let (mut plain, mut rest) = (String::with_capacity(json.len()), json);
    while let Some(quote) = rest.find('"') {
        plain.extend(rest[..quote].split_whitespace());
        let mut strings = serde_json::Deserializer::from_str(&rest[quote..]).into_iter::<Text>();
        let Some(Ok(Text(text))) = strings.next() else { return (plain + &rest[quote..]).to_lowercase() };
        plain.extend(["\"", &text, "\""]);
        rest = &rest[quote + strings.byte_offset()..];
    }
    plain.extend(rest.split_whitespace());
    plain.to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_found_however_it_was_written() {
        let payload = r#"{"name":"M\u00fcller  GmbH","path":"a\/b","to":"Alice@example.com","n":[1,2]}"#;
        for text in ["MÜLLER  gmbh", "a/b", r"a\/b", "alice@", r#""path": "a/b""#, "\"n\": [\n  1,", r#""name": "Mü"#]
        {
            assert!(Sought::new(text).is_in(payload), "{text}");
        }
        for text in ["Muller", "müller gmbh", "a / b", "\"\""] {
            assert!(!Sought::new(text).is_in(payload), "{text}");
        }
    }
}
