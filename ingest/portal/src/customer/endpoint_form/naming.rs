//! An endpoint's channels, and what its owner attaches to find it again.

use hookhaul_shared::error::Result;
use hookhaul_shared::model::EndpointSpec;
use maud::{Markup, html};

use super::pairs;
use super::reading::words;
use crate::fields::Fields;
use crate::view::form::Form;

pub fn fill(values: Fields, spec: &EndpointSpec) -> Fields {
    let values = values.with("uid", spec.uid.as_ref()).with("channels", Some(spec.channels.join(", ")));
    pairs::fill(values, "metadata", &spec.metadata)
}

pub fn apply(fields: &Fields, spec: &mut EndpointSpec) -> Result<()> {
    fields.set("uid", &mut spec.uid, Fields::optional)?;
    fields.set("channels", &mut spec.channels, |fields, name| Ok(words(fields, name).map(str::to_owned).collect()))?;
    pairs::set(fields, "metadata", "metadata", &mut spec.metadata)
}

pub fn controls(form: &Form) -> Markup {
    form.folded("Channels, name and notes", &["channels", "uid", "metadata_name", "metadata"], html! {
        (form.text_like("channels", "Channels", "Up to 10. With any, it gets only the events that share one.", "eu, wholesale"))
        (form.text("uid", "Your own name for it", "In the API's paths it works in place of the id."))
        (metadata(form))
    })
}

pub fn metadata(form: &Form) -> Markup {
    let columns = [("metadata_name", "Metadata key", "team"), ("metadata_value", "Metadata value", "billing")];
    html! { fieldset { legend { "Metadata" } (form.rows("metadata", columns, "Another key")) (form.group_problem("metadata")) } }
}
