//! Many events in one request.

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::endpoint::Batch;
use maud::{Markup, html};

use crate::fields::Fields;
use crate::view::form::Form;

const MAX_EVENTS: &str = "batch.max_events";
const MAX_WAIT_MS: &str = "batch.max_wait_ms";
pub const FIELDS: &[&str] = &[MAX_EVENTS, MAX_WAIT_MS];

pub fn fill(values: Fields, batch: Option<Batch>) -> Fields {
    values.with(MAX_EVENTS, batch.map(|it| it.max_events)).with(MAX_WAIT_MS, batch.map(|it| it.max_wait_ms))
}

pub fn apply(fields: &Fields, batch: &mut Option<Batch>) -> Result<()> {
    if fields.changed(FIELDS) {
        let (most, wait) = (fields.number(MAX_EVENTS)?, fields.number(MAX_WAIT_MS)?);
        if most.is_none() && wait.is_some() && fields.changed(&[MAX_WAIT_MS]) {
            return Err(Error::invalid(MAX_EVENTS, "is required with a wait"));
        }
        *batch = most.map(|max_events| Batch { max_events, max_wait_ms: wait.unwrap_or(Batch::default().max_wait_ms) });
    }
    Ok(())
}

pub fn controls(form: &Form) -> Markup {
    form.folded("Batches", &[MAX_EVENTS, "batch"], html! {
        p.hint { "A request then carries a JSON array of events, signed once, and its answer settles them all." }
        .pairs {
            (form.text_like(MAX_EVENTS, "Most events in a batch", "From 1 to 1,000. Empty for no batches.", "No batches"))
            (form.text_like(MAX_WAIT_MS, "Longest wait in milliseconds", "For a batch to fill, up to 60,000.", "1000"))
        }
        (form.group_problem("batch"))
    })
}
