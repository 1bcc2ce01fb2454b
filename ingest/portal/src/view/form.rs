//! Forms that keep what was typed, and show an error beside its field.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use axum::response::{IntoResponse, Response};
use maud::{Markup, html};

use super::words::sentence;
use crate::fields::{Fields, ORIGINAL};
use hookhaul_shared::error::{Error, Result};

const SECRET: &str = "secret";

/// The index in `[3]`.
fn item(part: &str) -> Option<usize> {
    part.strip_prefix('[')?.strip_suffix(']')?.parse().ok()
}

#[derive(Default)]
pub struct Form {
    pub values: Fields,
    error: Option<Error>,
    /// Whether a field has shown the error.
    placed: AtomicBool,
}

impl Form {
    pub fn of(values: Fields) -> Self {
        Self { values, ..Self::default() }
    }

    pub fn refused(values: &Fields, error: Error) -> Self {
        Self { error: Some(error), ..Self::of(values.clone()) }
    }

    /// The form with the result's error, if it has one, and otherwise its value.
    pub fn with_result<T>(values: &Fields, result: Result<T>) -> (Self, Option<T>) {
        match result {
            Ok(value) => (Self::of(values.clone()), Some(value)),
            Err(error) => (Self::refused(values, error), None),
        }
    }

    pub fn is_refused(&self) -> bool {
        self.error.is_some()
    }

    /// The page that holds this form, with the status of its error.
    pub fn answer(&self, page: Response) -> Response {
        match &self.error {
            Some(error) => (error.code.status(), page).into_response(),
            None => page,
        }
    }

    /// What is wrong with this field, or with a part of it.
    pub fn problem(&self, name: &str) -> Option<String> {
        let error = self.error.as_ref()?;
        let problem = match error.field.as_ref()?.strip_prefix(name)? {
            "" => sentence(&error.problem),
            part if item(part).is_some() => format!("Number {} {}.", item(part)? + 1, error.problem),
            part if part.starts_with(['.', '[']) => format!("{}: {}.", part.trim_start_matches('.'), error.problem),
            _ => return None,
        };
        self.placed.store(true, Relaxed);
        Some(problem)
    }

    /// For a form that edits something, so that saving it changes only what was changed in it.
    pub fn original(&self) -> Markup {
        html! { input type="hidden" name=(ORIGINAL) value=(self.values.original()); }
    }

    /// The error, if no field has shown it. It goes after the fields.
    pub fn rest(&self) -> Markup {
        let unplaced = self.error.as_ref().filter(|_| !self.placed.load(Relaxed));
        html! { @if let Some(error) = unplaced { p.problem role="alert" { (sentence(&error.to_string())) } } }
    }

    /// A section that stays shut unless one of `names` is filled in, or is at fault.
    pub fn folded(&self, title: &str, names: &[&str], controls: Markup) -> Markup {
        let at_fault = self.error.as_ref().and_then(|error| error.field.as_deref()).unwrap_or_default();
        let open = names.iter().any(|name| self.values.has(name) || at_fault.starts_with(name));
        html! { details open[open] { summary { (title) } (controls) } }
    }

    /// `control` is told whether the field is at fault, and the id of the words under it.
    fn field(&self, name: &str, label: &str, hint: &str, control: impl FnOnce(bool, &str) -> Markup) -> Markup {
        let (problem, about) = (self.problem(name), format!("{name}-about"));
        html! {
            .field {
                label for=(name) { (label) }
                (control(problem.is_some(), &about))
                div id=(about) {
                    @if let Some(problem) = problem { p.problem role="alert" { (problem) } }
                    @if !hint.is_empty() { p.hint { (hint) } }
                }
            }
        }
    }

    fn input(&self, kind: &str, name: &str, label: &str, hint: &str, example: Option<&str>) -> Markup {
        self.field(name, label, hint, |wrong, about| {
            html! {
                input type=(if kind == SECRET { "text" } else { kind }) id=(name) name=(name) value=(self.values.text(name)) placeholder=[example]
                    autocomplete=[(kind == SECRET).then_some("off")] spellcheck="false" aria-describedby=(about) aria-invalid=[wrong.then_some("true")] autofocus[wrong];
            }
        })
    }

    pub fn text(&self, name: &str, label: &str, hint: &str) -> Markup {
        self.input("text", name, label, hint, None)
    }

    pub fn text_like(&self, name: &str, label: &str, hint: &str, example: &str) -> Markup {
        self.input("text", name, label, hint, Some(example))
    }

    /// A browser neither remembers it nor, as it would in a password's field, fills in a login.
    pub fn secret(&self, name: &str, label: &str, hint: &str) -> Markup {
        self.input(SECRET, name, label, hint, None)
    }

    pub fn password(&self, name: &str, label: &str, hint: &str) -> Markup {
        self.input("password", name, label, hint, None)
    }

    pub fn time(&self, name: &str, label: &str, hint: &str) -> Markup {
        self.input("datetime-local", name, label, hint, None)
    }

    pub fn lines(&self, name: &str, label: &str, hint: &str) -> Markup {
        self.field(name, label, hint, |wrong, about| {
            html! {
                textarea id=(name) name=(name) rows="4" spellcheck="false" aria-describedby=(about)
                    aria-invalid=[wrong.then_some("true")] autofocus[wrong] { (self.values.text(name)) }
            }
        })
    }

    pub fn choice(
        &self,
        name: &str,
        label: &str,
        hint: &str,
        options: impl IntoIterator<Item = (impl Display, impl Display)>,
    ) -> Markup {
        self.field(name, label, hint, |wrong, about| {
            html! {
                select id=(name) name=(name) aria-describedby=(about) aria-invalid=[wrong.then_some("true")] {
                    @for (value, words) in options {
                        @let value = value.to_string();
                        option value=(value) selected[value == self.values.text(name)] { (words) }
                    }
                }
            }
        })
    }

    pub fn tick(&self, name: &str, label: &str, hint: &str) -> Markup {
        self.one_of_many(name, "yes", html! { (label) }, hint)
    }

    pub fn one_of_many(&self, name: &str, value: &str, label: Markup, hint: &str) -> Markup {
        html! {
            label.tick {
                input type="checkbox" name=(name) value=(value) checked[self.values.all(name).any(|given| given == value)];
                span { (label) @if !hint.is_empty() { span.hint { (hint) } } }
            }
        }
    }

    /// A row of two inputs for each that is filled in, and a blank one. An error about `errors[n]` goes under row n.
    pub fn rows(&self, errors: &str, columns: [(&str, &str, &str); 2], more: &str) -> Markup {
        let rows = self.values.rows(columns[0].0, columns[1].0).into_iter().chain([("", "")]);
        html! {
            .rows {
                @for (index, (left, right)) in rows.enumerate() {
                    @let problem = self.problem(&format!("{errors}[{index}]"));
                    .row {
                        @for ((name, label, example), value) in columns.into_iter().zip([left, right]) {
                            input type="text" name=(name) value=(value) placeholder=[left.is_empty().then_some(example)] aria-label=(label)
                                spellcheck="false" aria-invalid=[problem.is_some().then_some("true")] autofocus[problem.is_some()];
                        }
                    }
                    @if let Some(problem) = problem { p.problem role="alert" { (problem) } }
                }
                button.plain type="button" data-add-row { "+ " (more) }
            }
        }
    }

    /// An error about a whole group of controls.
    pub fn group_problem(&self, name: &str) -> Markup {
        let problem = if self.placed.load(Relaxed) { None } else { self.problem(name) };
        html! { @if let Some(problem) = problem { p.problem role="alert" tabindex="-1" autofocus { (problem) } } }
    }
}
