//! The page around a list that can be narrowed, by fields of its own and by a period.

use axum::response::Response;
use hookhaul_shared::error::Result;
use hookhaul_shared::input::parse_query;
use maud::{Markup, html};
use serde::de::DeserializeOwned;

use crate::fields::Fields;
use crate::view::form::Form;
use crate::view::parts::{empty, heading};
use crate::visit::AppVisit;

pub fn read_filter<Filter: DeserializeOwned>(fields: &Fields) -> Result<Filter> {
    let until = fields.period_end("until")?.map(|end| end.0.to_rfc3339());
    parse_query(&fields.clone().with("until", until).query())
}

pub struct FilteredList<'a> {
    pub title: &'a str,
    pub about: &'a str,
    pub form: &'a Form,
    pub controls: Markup,
    /// None if nothing was found.
    pub found: Option<Markup>,
    /// For when there is nothing even without a filter.
    pub none_yet: Markup,
}

impl FilteredList<'_> {
    pub fn page(self, visit: &AppVisit) -> Response {
        let Self { title, about, form, controls, found, none_yet } = self;
        let is_filtered = !form.values.clone().lasting().query().is_empty();
        let body = html! {
            (heading(title, about, html! {}))
            form.filters action=(visit.frame.path) {
                (controls)
                (form.time("since", "From", ""))
                (form.time("until", "To", ""))
                .actions { button { "Filter" } @if is_filtered { a href=(visit.frame.path) { "Clear" } } }
            }
            (form.rest())
            @match found {
                Some(found) => (found),
                None if form.is_refused() => {},
                None if is_filtered => (empty("Nothing matches", html! { p { "Try a longer period, or fewer filters." } })),
                None => (none_yet),
            }
        };
        form.answer(visit.page(title, body))
    }
}
