//! What a page needs of its visitor: the frame around it, forms that carry the session's token, and paging.

use axum::response::{IntoResponse, Response};
use hookhaul_control::access::{Manage, Own, Read, Resend};
use hookhaul_control::page::{Page, Paging};
use hookhaul_shared::error::{Error, Result};
use maud::{Markup, html};

use crate::view::layout::error_title;
use crate::view::parts::{PAGE_SIZE, Tone, badge, notice};
use crate::view::words::{self, sentence};
use crate::visit::{AppVisit, FROM_FIELD, ONCE_FIELD, TOKEN_FIELD, Visit, form_token, random_name};

const APP_TABS: [(&str, &str); 8] = [
    ("", "Overview"),
    ("/endpoints", "Endpoints"),
    ("/events", "Events"),
    ("/deliveries", "Deliveries"),
    ("/replays", "Replays"),
    ("/catalog", "Event catalog"),
    ("/signing", "Signing"),
    ("/settings", "Settings"),
];

fn link(to: &str, label: &str, is_current: bool) -> Markup {
    html! { a href=(to) aria-current=[is_current.then_some("page")] { (label) } }
}

impl Visit {
    pub fn page(&self, title: &str, body: Markup) -> Response {
        self.page_under(html! {}, title, body)
    }

    pub fn refusal_page(&self, error: &Error) -> Response {
        let body = html! {
            .card.empty {
                h1 { (error_title(error)) }
                p { (sentence(&error.to_string())) }
                a.button href=(self.frame.parent().unwrap_or("apps")) { "Go back" }
            }
        };
        (error.code.status(), self.page(error_title(error), body)).into_response()
    }

    fn page_under(&self, heading: Markup, title: &str, body: Markup) -> Response {
        let frame = &self.frame;
        let section = |to, label| link(to, label, frame.is_within(to));
        let body = html! {
            a.skip href=(frame.anchor("main")) { "Skip to the content" }
            header {
                .bar {
                    (frame.brand())
                    @if self.may::<Read>() {
                        nav aria-label="Installation" {
                            (section("apps", "Apps"))
                            (section("health", "Health"))
                            (section("catalogs", "Catalogs"))
                            (section("usage", "Usage"))
                            @if self.may::<Own>() { (section("keys", "API keys")) }
                            (section("audit", "Audit log"))
                            (section("reference", "API reference"))
                        }
                        form.find action="search" role="search" aria-label="All apps" {
                            input type="search" name="q" value=[frame.is_within("search").then(|| self.fields.text("q"))]
                                aria-label="Find an app, an id or a tag" placeholder="App, id or tag" spellcheck="false" required;
                        }
                    }
                    .who {
                        @if !self.may::<Manage>() { (badge(Tone::Quiet, if self.may::<Resend>() { "Support" } else { "Read only" })) }
                        (self.post(&frame.at_top("sign-out"), html! {
                            @if let Some(seat) = &frame.seat { input type="hidden" name="seat" value=(seat.name()); }
                            button.plain { "Sign out" }
                        }))
                    }
                }
                (heading)
            }
            main id="main" {
                @if let Some((tone, words)) = &self.notice { .notice.(tone.class()) role="status" { (words) } }
                (body)
            }
            footer { "Times are in " span data-zone { "UTC" } "." }
        };
        frame.document(title, body)
    }
}

impl AppVisit {
    pub fn page(&self, title: &str, body: Markup) -> Response {
        let heading = html! {
            .app {
                p.name { (self.app.spec.name) @if !self.app.is_active { (badge(Tone::Warning, "Inactive")) } }
                nav.tabs aria-label="App" {
                    @for (rest, label) in APP_TABS {
                        @let to = self.to(rest);
                        (link(&to, label, if rest.is_empty() { self.frame.path == to } else { self.frame.is_within(&to) }))
                    }
                    @if self.may::<Read>() { (link(&self.to("/audit"), "Audit", self.frame.is_within(&self.to("/audit")))) }
                }
            }
        };
        let body = html! {
            @if !self.app.is_active {
                (notice(Tone::Warning, html! { "This app is inactive. It takes no new events, and what was waiting is held." }))
            }
            @for warning in self.app.warnings().into_iter().filter(|_| self.may::<Read>()) { (notice(Tone::Warning, html! { (sentence(warning)) })) }
            (body)
        };
        self.page_under(heading, &format!("{title} · {}", self.app.spec.name), body)
    }
}

impl Visit {
    pub fn post(&self, action: &str, body: Markup) -> Markup {
        html! {
            form method="post" action=(action) {
                input type="hidden" name=(TOKEN_FIELD) value=(form_token(&self.session.token));
                input type="hidden" name=(FROM_FIELD) value=(self.frame.address());
                input type="hidden" name=(ONCE_FIELD) value=(random_name());
                (body)
            }
        }
    }

    /// A button that asks first. `detail` says what will happen, and may hold fields.
    pub fn confirm(&self, action: &str, label: &str, question: &str, detail: Markup) -> Markup {
        let id = action.replace('/', "-");
        let asking = html! {
            h2 { (question) }
            (detail)
            .actions {
                button type="button" popovertarget=(id) popovertargetaction="hide" { "Go back" }
                button.danger { (label) }
            }
        };
        html! {
            button type="button" popovertarget=(id) { (label) "…" }
            dialog.confirm popover id=(id) aria-label=(question) { (self.post(action, asking)) }
        }
    }

    pub fn paging(&self) -> Result<Paging> {
        Ok(Paging { limit: Some(PAGE_SIZE), offset: None, cursor: self.fields.optional("cursor")? })
    }

    /// A part of the page that the script keeps current for as long as it `is_moving`.
    pub fn live(&self, id: &str, address: &str, is_moving: bool, body: Markup) -> Markup {
        html! { .stack id=(id) data-live=[is_moving.then_some(address)] { (body) } }
    }

    /// This page, with one part of its query changed.
    pub fn here_with(&self, name: &str, value: Option<impl std::fmt::Display>) -> String {
        format!("{}?{}", self.frame.path, self.fields.clone().lasting().with(name, value).query())
    }

    pub fn pager<T>(&self, page: &Page<T>, noun: &str) -> Markup {
        html! {
            .pager {
                span.muted { (words::counted_up_to_limit(page.total, noun)) }
                @if self.fields.has("cursor") { a.button href=(self.here_with("cursor", None::<&str>)) { "Newest" } }
                @if let Some(cursor) = &page.next_cursor { a.button href=(self.here_with("cursor", Some(cursor))) { "Older" } }
            }
        }
    }
}
