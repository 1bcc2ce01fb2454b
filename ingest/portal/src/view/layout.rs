//! What stands around every page.

use std::sync::Arc;

use axum::response::{Html, IntoResponse, Redirect, Response};
use http::Uri;
use maud::{DOCTYPE, Markup, html};

use super::words::sentence;
use crate::assets;
use hookhaul_control::Service;
use hookhaul_shared::error::{Code, Error};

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

    pub fn is_within(&self, section: &str) -> bool {
        self.path.strip_prefix(section).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    pub fn document(&self, title: &str, body: Markup) -> Response {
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

    pub fn brand(&self) -> Markup {
        html! {
            a.brand href="apps" { img src=(assets::address("icon.svg")) alt="" width="24" height="24"; (self.service.settings.portal_name) }
        }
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
