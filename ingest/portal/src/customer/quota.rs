//! An app's quota, in the operator's form for the app.

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::Quota;
use maud::{Markup, html};

use crate::fields::Fields;
use crate::view::form::Form;

const RATE: &str = "quota.events_per_second";
const BURST: &str = "quota.burst";

pub fn fill(values: Fields, quota: Option<Quota>) -> Fields {
    // A burst of one second's worth is left blank, so that it follows a change of the rate.
    let burst = quota.and_then(|quota| quota.burst.filter(|burst| *burst != quota.events_per_second));
    values.with(RATE, quota.map(|quota| quota.events_per_second)).with(BURST, burst)
}

pub fn apply(fields: &Fields, quota: &mut Option<Quota>) -> Result<()> {
    if fields.changed(&[RATE, BURST]) {
        *quota = match (fields.number(RATE)?, fields.number(BURST)?) {
            (None, Some(_)) => return Err(Error::invalid(RATE, "is needed with a burst; empty both for no quota")),
            (rate, burst) => rate.map(|events_per_second| Quota { events_per_second, burst }),
        };
    }
    Ok(())
}

pub fn controls(form: &Form) -> Markup {
    let controls = html! {
        .pairs {
            (form.text(RATE, "Events a second", "Past this, publishers are told to wait. Empty for no quota."))
            (form.text(BURST, "Burst", "How many may come at once. Empty for a second's worth."))
        }
    };
    form.folded("Quota", &[RATE, BURST], controls)
}
