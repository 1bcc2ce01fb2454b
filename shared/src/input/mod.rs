//! Reading what users send, with errors that name the field and the cause.

mod duration;
mod fields;
mod json;
mod moment;
mod query;

pub use duration::parse_duration;
pub use fields::{
    check_description, check_event_name, check_idempotency_key, check_range, check_slug, check_text, present, required,
    slug_in_path,
};
pub use json::{check_content, check_json, check_payload, parse_body, parse_json};
pub use moment::{Moment, period};
pub use query::parse_query;
