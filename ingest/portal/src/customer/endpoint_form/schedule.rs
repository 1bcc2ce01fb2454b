//! An endpoint's own waits between attempts, and its own clock for disabling.

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::Wait;
use hookhaul_shared::model::endpoint::Policy;
use maud::{Markup, html};

use super::reading::{or_default, words};
use crate::fields::Fields;
use crate::view::form::Form;

const FIELDS: [&str; 3] = ["retry_delays", "retry_jitter", "auto_disable_after"];

pub fn waits_in_words(policy: &Policy) -> Option<String> {
    Some(policy.retry_delays.as_ref()?.iter().map(|delay| Wait(*delay).to_string()).collect::<Vec<_>>().join(", "))
}

pub fn fill(values: Fields, policy: &Policy) -> Fields {
    values
        .with("retry_delays", waits_in_words(policy))
        .with("retry_jitter", Some(policy.retry_jitter).filter(|jitter| *jitter != 0.0))
        .with("auto_disable_after", policy.auto_disable_after.map(Wait))
}

pub fn apply(fields: &Fields, policy: &mut Policy) -> Result<()> {
    fields.set("retry_delays", &mut policy.retry_delays, |fields, name| {
        let wait = |word: &str| word.parse().map(|Wait(delay)| delay).map_err(|problem| Error::invalid(name, problem));
        fields.has(name).then(|| words(fields, name).map(wait).collect()).transpose()
    })?;
    fields.set("retry_jitter", &mut policy.retry_jitter, |fields, name| {
        or_default(fields, name).map_err(|_| Error::invalid(name, "must be a number such as 0.2"))
    })?;
    fields.set("auto_disable_after", &mut policy.auto_disable_after, |fields, name| {
        Ok(fields.optional(name)?.map(|Wait(after)| after))
    })
}

pub fn controls(form: &Form) -> Markup {
    form.folded("Retry schedule", &FIELDS, html! {
        (form.text_like("retry_delays", "Waits between attempts", "Each from 1s to 7d; the last repeats. Empty for the usual ones.", "10s, 1h, 24h"))
        .pairs {
            (form.text_like("retry_jitter", "Jitter", "The share, up to 0.5, by which each wait may vary.", "0"))
            (form.text_like("auto_disable_after", "Disable after failing for", "Empty for the usual time.", "5d"))
        }
    })
}
