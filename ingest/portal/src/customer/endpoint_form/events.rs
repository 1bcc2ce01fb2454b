//! Which events an endpoint gets.

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::{EndpointConfig, EventDefinition, Subscription};
use maud::{Markup, html};

use crate::fields::{Fields, optional_json};
use crate::view::form::Form;

pub const FIELDS: &[&str] = &["subscriptions", "event", "pattern", "filter"];

pub fn fill(mut values: Fields, endpoint: &EndpointConfig, known: &[EventDefinition]) -> Fields {
    let mut rows: Vec<&Subscription> = endpoint.subscriptions.iter().collect();
    for name in std::iter::once("*").chain(known.iter().map(|event| &event.name[..])) {
        let named: Vec<_> = rows.iter().filter(|row| row.event_name == name).collect();
        if matches!(named[..], [only] if only.rules() == "{}") {
            values.add("event", name);
            rows.retain(|row| row.event_name != name);
        }
    }
    for row in rows {
        values.add("pattern", &row.event_name);
        values.add("filter", if row.rules() == "{}" { "" } else { row.rules() });
    }
    values
}

pub fn apply(fields: &Fields, endpoint: &mut EndpointConfig) -> Result<()> {
    if fields.changed(FIELDS) {
        endpoint.subscriptions = subscriptions(fields)?;
    }
    Ok(())
}

/// The rows come first, so that an error's index is that of its row.
fn subscriptions(fields: &Fields) -> Result<Vec<Subscription>> {
    let rows = fields.rows("pattern", "filter");
    // A ticked box would let through what the row's filter holds back.
    let ticked: Vec<&str> =
        fields.all("event").filter(|name| rows.iter().all(|(pattern, _)| pattern != name)).collect();
    if ticked.contains(&"*") && !rows.is_empty() {
        return Err(Error::invalid(
            "subscriptions",
            "“All events” would override the events and filters that you typed; untick it, or clear them",
        ));
    }
    let all = rows.iter().copied().chain(ticked.into_iter().map(|name| (name, ""))).enumerate().map(
        |(index, (name, filter))| {
            if name.contains(',') {
                return Err(Error::invalid(format!("subscriptions[{index}]"), "give one event in each row"));
            }
            let filter_rules = optional_json(&format!("subscriptions[{index}].filter_rules"), filter)?;
            Ok(Subscription { event_name: name.to_owned(), filter_rules })
        },
    );
    let all = all.collect::<Result<Vec<_>>>()?;
    if all.is_empty() { Err(Error::invalid("subscriptions", "choose at least one event")) } else { Ok(all) }
}

pub fn controls(known: &[EventDefinition], form: &Form) -> Markup {
    let columns = [("pattern", "Event or pattern", "invoice.*"), ("filter", "Filter", r#"{"amount": {"$gte": 1000}}"#)];
    html! {
        (form.one_of_many("event", "*", html! { "All events" }, "Those added later too."))
        .picks {
            @for event in known { (form.one_of_many("event", &event.name, html! { code { (event.name) } }, &event.description)) }
        }
        fieldset {
            legend { "By name or pattern, with an optional filter" }
            p.hint { "A filter is JSON that tests the payload, with $eq, $ne, $gt, $gte, $lt, $lte, $in, $nin, $contains, $exists, $and and $or." }
            (form.rows("subscriptions", columns, "Another event"))
        }
        (form.group_problem("subscriptions"))
    }
}
