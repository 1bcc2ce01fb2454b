//! Forms that keep what was typed, and show an error beside its field.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use axum::response::{IntoResponse, Response};
use maud::{Markup, Render, html};

use super::words::{counted, sentence};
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
    /// Each with whether a field has shown it.
    errors: Vec<(Error, AtomicBool)>,
}

fn alert(problem: Option<String>) -> Markup {
    html! { @if let Some(problem) = problem { p.problem role="alert" { (problem) } } }
}

impl Form {
    pub fn of(values: Fields) -> Self {
        Self { values, ..Self::default() }
    }

    pub fn refused(values: &Fields, error: Error) -> Self {
        Self::refused_for(values, vec![error])
    }

    pub fn refused_for(values: &Fields, errors: Vec<Error>) -> Self {
        Self {
            values: values.clone(),
            errors: errors.into_iter().map(|error| (error, AtomicBool::new(false))).collect(),
        }
    }

    /// The form with the result's error, if it has one, and otherwise its value.
    pub fn with_result<T>(values: &Fields, result: Result<T>) -> (Self, Option<T>) {
        match result {
            Ok(value) => (Self::of(values.clone()), Some(value)),
            Err(error) => (Self::refused(values, error), None),
        }
    }

    pub fn is_refused(&self) -> bool {
        !self.errors.is_empty()
    }

    /// The page that holds this form, with the status of its error.
    pub fn answer(&self, page: Response) -> Response {
        match self.errors.first() {
            Some((error, _)) => (error.code.status(), page).into_response(),
            None => page,
        }
    }

    /// What is wrong with this field, or with a part of it, unless that has been shown.
    pub fn problem(&self, name: &str) -> Option<String> {
        self.errors.iter().filter(|(_, placed)| !placed.load(Relaxed)).find_map(|(error, placed)| {
            let problem = match error.field.as_ref()?.strip_prefix(name)? {
                "" => error.problem.clone(),
                part if item(part).is_some() => format!("number {} {}", item(part)? + 1, error.problem),
                part if part.starts_with(['.', '[']) => format!("{}: {}", part.trim_start_matches('.'), error.problem),
                _ => return None,
            };
            placed.store(true, Relaxed);
            Some(sentence(&problem))
        })
    }

    /// It goes before the fields of a long form, whose errors may be out of sight.
    pub fn summary(&self) -> Markup {
        html! {
            @if self.is_refused() {
                .notice.bad { "Nothing was saved. Mend the " (counted(self.errors.len() as i64, "problem").trim_start_matches("1 ")) " below." }
            }
        }
    }

    /// For a form that edits something, so that saving it changes only what was changed in it.
    pub fn original(&self) -> Markup {
        html! { input type="hidden" name=(ORIGINAL) value=(self.values.original()); }
    }

    /// The errors that no field has shown. They go after the fields.
    pub fn rest(&self) -> Markup {
        let unplaced = self.errors.iter().filter(|(_, placed)| !placed.load(Relaxed));
        html! { @for (error, _) in unplaced { p.problem role="alert" tabindex="-1" autofocus { (sentence(&error.to_string())) } } }
    }

    /// A section that stays shut unless one of `names` is filled in, or is at fault.
    pub fn folded(&self, title: &str, names: &[&str], controls: Markup) -> Markup {
        let is_at_fault =
            |name: &str| self.errors.iter().flat_map(|(error, _)| &error.field).any(|at| at.starts_with(name));
        let open = names.iter().any(|name| self.values.has(name) || is_at_fault(name));
        html! { details open[open] { summary { (title) } (controls) } }
    }

    /// `control` is told whether the field is at fault, and the id of the words under it.
    fn field(&self, name: &str, label: impl Render, hint: &str, control: impl FnOnce(bool, &str) -> Markup) -> Markup {
        let (problem, about) = (self.problem(name), format!("{name}-about"));
        html! {
            .field {
                label for=(name) { (label) }
                (control(problem.is_some(), &about))
                div id=(about) {
                    (alert(problem))
                    @if !hint.is_empty() { p.hint { (hint) } }
                }
            }
        }
    }

    fn input(&self, kind: &str, name: &str, label: impl Render, hint: &str, example: Option<&str>) -> Markup {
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

    /// It is sent in UTC. The script shows it in the viewer's zone.
    pub fn time(&self, name: &str, label: &str, hint: &str) -> Markup {
        let label = html! { (label.trim_end_matches(" (UTC)")) span data-utc { " (UTC)" } };
        self.input("datetime-local", name, label, hint, None)
    }

    pub fn day(&self, name: &str, label: &str) -> Markup {
        self.input("date", name, label, "", None)
    }

    pub fn lines(&self, name: &str, label: &str, hint: &str) -> Markup {
        self.field(name, label, hint, |wrong, about| {
            html! {
                textarea id=(name) name=(name) rows="4" spellcheck="false" aria-describedby=(about)
                    aria-invalid=[wrong.then_some("true")] autofocus[wrong] { (self.values.text(name)) }
            }
        })
    }

    /// A browser drops a line break that comes first, so one is put there for it.
    pub fn script(&self, name: &str, label: &str, hint: &str) -> Markup {
        self.field(name, label, hint, |wrong, about| {
            html! {
                .editor {
                    textarea id=(name) name=(name) rows="16" wrap="off" spellcheck="false" autocapitalize="off" autocomplete="off"
                        aria-describedby=(about) aria-invalid=[wrong.then_some("true")] autofocus[wrong] { "\n" (self.values.text(name)) }
                }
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

    /// A row of two inputs for each that is filled in, and a blank one. An error about `errors[n]` goes under row n,
    /// and one about `errors.name` under the row that starts with that name.
    pub fn rows(&self, errors: &str, columns: [(&str, &str, &str); 2], more: &str) -> Markup {
        let rows = self.values.rows(columns[0].0, columns[1].0).into_iter().chain([("", "")]);
        html! {
            .rows {
                @for (index, (left, right)) in rows.enumerate() {
                    @let problem = self.problem(&format!("{errors}[{index}]")).or_else(|| self.problem(&format!("{errors}.{left}")));
                    .row {
                        @for ((name, label, example), value) in columns.into_iter().zip([left, right]) {
                            input type="text" name=(name) value=(value) placeholder=[left.is_empty().then_some(example)] aria-label=(label)
                                spellcheck="false" aria-invalid=[problem.is_some().then_some("true")] autofocus[problem.is_some()];
                        }
                    }
                    (alert(problem))
                }
                button.plain type="button" data-add-row { "+ " (more) }
            }
        }
    }

    /// An error about a whole group of controls.
    pub fn group_problem(&self, name: &str) -> Markup {
        let problem = self.problem(name);
        html! { @if let Some(problem) = problem { p.problem role="alert" tabindex="-1" autofocus { (problem) } } }
    }
}
