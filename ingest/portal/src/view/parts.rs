//! Small things that many pages show.

use chrono::{TimeDelta, Utc};
use hookhaul_shared::model::Time;
use maud::{Markup, PreEscaped, html};
use serde::{Deserialize, Serialize};

use super::words;

pub const PAGE_SIZE: i64 = 50;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Tone {
    Good,
    Warning,
    Bad,
    Busy,
    Quiet,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Warning => "warning",
            Self::Bad => "bad",
            Self::Busy => "busy",
            Self::Quiet => "quiet",
        }
    }
}

pub fn badge(tone: Tone, words: &str) -> Markup {
    html! { span.badge.(tone.class()) { (words) } }
}

pub fn notice(tone: Tone, body: Markup) -> Markup {
    html! { .notice.(tone.class()) { (body) } }
}

pub fn heading(title: &str, about: &str, actions: Markup) -> Markup {
    html! { .heading { div { h1 { (title) } @if !about.is_empty() { p.muted { (about) } } } .actions { (actions) } } }
}

pub fn card(title: &str, body: Markup) -> Markup {
    html! { section.card { h2 { (title) } (body) } }
}

/// Says what is missing, and what to do about it.
pub fn empty(title: &str, next_step: Markup) -> Markup {
    html! { .card.empty { h2 { (title) } (next_step) } }
}

/// On a narrow screen, a column whose title starts with `~` goes under the others, with its title.
pub fn table(columns: &[&str], rows: impl IntoIterator<Item = Vec<Markup>>) -> Markup {
    html! {
        .table { table {
            thead { tr { @for column in columns { th scope="col" { (column.trim_start_matches('~')) } } } }
            tbody {
                @for row in rows {
                    tr { @for (column, cell) in columns.iter().zip(row) { td data-title=[column.strip_prefix('~')] { (cell) } } }
                }
            }
        } }
    }
}

pub fn facts(facts: impl IntoIterator<Item = (&'static str, Markup)>) -> Markup {
    html! { dl.facts { @for (name, value) in facts { div { dt { (name) } dd { (value) } } } } }
}

/// Each is a name, a figure in large type, and a word more.
pub fn figures(figures: impl IntoIterator<Item = (&'static str, Option<String>, Markup)>) -> Markup {
    html! {
        dl.figures {
            @for (name, figure, more) in figures {
                .card { dt { (name) } dd { strong { (figure.as_deref().unwrap_or("–")) } span.muted { (more) } } }
            }
        }
    }
}

/// The script puts it in the viewer's zone.
pub fn time(time: Time) -> Markup {
    let needs_year = (Utc::now() - time).abs() > TimeDelta::days(180);
    let (form, format) = if needs_year { ("year", "%b %-d, %Y, %T UTC") } else { ("full", "%b %-d, %T UTC") };
    html! { time datetime=(time.to_rfc3339()) data-as=(form) title=(time.format("%F %T UTC")) { (time.format(format)) } }
}

pub fn from_now(time: Time) -> Markup {
    html! { time datetime=(time.to_rfc3339()) title=(time.format("%F %T UTC")) { (words::from_now(time)) } }
}

/// `copied` is what the button takes, if that is not the text as it is shown.
pub fn code_block(shown: Markup, copied: Option<&str>) -> Markup {
    html! { .code { pre tabindex="0" { (shown) } button type="button" data-copy=(copied.unwrap_or_default()) { "Copy" } } }
}

/// A browser would drop a carriage return, and a line break that opens a `pre`.
pub fn code(text: &str) -> Markup {
    let escaped = html! { (text) }.into_string().replace('\r', "&#13;");
    code_block(html! { @if text.starts_with('\n') { "\n" } (PreEscaped(escaped)) }, None)
}

pub fn secret(label: &str, secret: Option<&str>) -> Markup {
    html! {
        @match secret {
            Some(secret) => details { summary { (label) } (code(secret)) },
            None => p.muted { "Secrets are hidden, because you may only read." },
        }
    }
}
