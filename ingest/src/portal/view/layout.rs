//! What stands around every page.

use std::sync::Arc;

use axum::response::{Html, IntoResponse, Redirect, Response};
use http::Uri;
use maud::{DOCTYPE, Markup, html};

use super::parts::{Tone, badge, notice};
use super::words::{Done, sentence};
use crate::access::{Manage, Own, Read};
use crate::error::{Code, Error};
use crate::portal::assets;
use crate::portal::visit::{AppVisit, Visit};
use crate::service::Service;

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

/// Where a page stands, whoever is looking at it.
#[derive(Clone)]
pub struct Frame {
    pub service: Arc<Service>,
    /// From the portal's root.
    pub path: String,
    query: Option<String>,
}

impl Frame {
    pub fn new(service: Arc<Service>, uri: &Uri) -> Self {
        let path = uri.path().strip_prefix('/').unwrap_or_default().to_owned();
        Self { service, path, query: uri.query().map(str::to_owned) }
    }

    fn root(&self) -> String {
        format!("./{}", "../".repeat(self.path.matches('/').count()))
    }

    pub fn redirect(&self, to: &str) -> Response {
        Redirect::to(&(self.root() + to)).into_response()
    }

    /// A place in this page. A bare `#name` would lead to the root.
    pub fn anchor(&self, name: &str) -> String {
        format!("./{}{}#{name}", self.path, self.query.as_ref().map(|query| format!("?{query}")).unwrap_or_default())
    }

    fn is_within(&self, section: &str) -> bool {
        self.path.strip_prefix(section).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    fn document(&self, title: &str, body: Markup) -> Response {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    base href=(self.root());
                    title { (title) " · " (self.service.settings.portal_name) }
                    link rel="icon" href=(assets::address("icon.svg"));
                    link rel="stylesheet" href=(assets::address("portal.css"));
                    script type="module" src=(assets::address("portal.js")) {}
                }
                body { (body) }
            }
        };
        Html(page.into_string()).into_response()
    }

    fn brand(&self) -> Markup {
        html! {
            a.brand href="apps" { img src=(assets::address("icon.svg")) alt="" width="24" height="24"; (self.service.settings.portal_name) }
        }
    }
}

fn link(to: &str, label: &str, is_current: bool) -> Markup {
    html! { a href=(to) aria-current=[is_current.then_some("page")] { (label) } }
}

impl Visit {
    pub fn page(&self, title: &str, body: Markup) -> Response {
        self.page_under(html! {}, title, body)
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
                            (section("catalogs", "Catalogs"))
                            @if self.may::<Own>() { (section("keys", "API keys")) }
                            (section("reference", "API reference"))
                        }
                    }
                    .who {
                        @if !self.may::<Manage>() { (badge(Tone::Quiet, "Read only")) }
                        (self.post("sign-out", html! { button.plain { "Sign out" } }))
                    }
                }
                (heading)
            }
            main id="main" {
                @if let Ok(Some(done)) = self.fields.optional::<Done>("done") {
                    .notice.good role="status" { (done.words()) }
                }
                (body)
            }
        };
        frame.document(title, body)
    }
}

impl AppVisit {
    pub fn page(&self, title: &str, body: Markup) -> Response {
        let heading = html! {
            .app {
                p.name { (self.app.name) @if !self.app.is_active { (badge(Tone::Warning, "Inactive")) } }
                nav.tabs aria-label="App" {
                    @for (rest, label) in APP_TABS {
                        @let to = self.to(rest);
                        (link(&to, label, if rest.is_empty() { self.frame.path == to } else { self.frame.is_within(&to) }))
                    }
                }
            }
        };
        let body = html! {
            @if !self.app.is_active {
                (notice(Tone::Warning, html! { "This app is inactive. It takes no new events, and what was waiting is held." }))
            }
            (body)
        };
        self.page_under(heading, &format!("{title} · {}", self.app.name), body)
    }
}

/// For someone who may not be signed in.
pub fn lone_page(frame: &Frame, title: &str, body: Markup) -> Response {
    frame.document(title, html! { main.lone { (frame.brand()) .card { h1 { (title) } (body) } } })
}

pub fn error_page(frame: &Frame, error: &Error) -> Response {
    let title = match error.code {
        Code::NotFound => "Not found",
        Code::Unauthorized | Code::Forbidden => "Not allowed",
        Code::Unavailable | Code::Internal => "Something went wrong",
        _ => "That could not be done",
    };
    lone_page(frame, title, html! { p { (sentence(&error.to_string())) } a.button href="apps" { "Back to the start" } })
}
