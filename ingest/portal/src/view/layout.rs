//! What stands around every page.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::response::{Html, IntoResponse, Redirect, Response};
use http::Uri;
use http::request::Parts;
use maud::{DOCTYPE, Markup, html};

use super::words::sentence;
use crate::assets;
use crate::fields::Fields;
use crate::seat::Seat;
use hookhaul_api::extract::CustomersOnly;
use hookhaul_control::Service;
use hookhaul_control::sessions::Theme;
use hookhaul_shared::error::{Code, Error};

/// Where a page stands, whoever is looking at it.
#[derive(Clone)]
pub struct Frame {
    pub service: Arc<Service>,
    /// From the portal's root.
    pub path: String,
    query: Option<String>,
    /// With one, the root lies under the portal's top.
    pub seat: Option<Seat>,
    /// It came to an address at which operators are not let in.
    pub is_for_customers: bool,
    /// Known once the session is.
    pub theme: Option<Theme>,
}

impl FromRequestParts<Arc<Service>> for Frame {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self, Infallible> {
        let is_for_customers = parts.extensions.get::<CustomersOnly>().is_some();
        Ok(Self { seat: parts.extensions.get().cloned(), is_for_customers, ..Self::new(service.clone(), &parts.uri) })
    }
}

/// An address that a visitor gave, if it is one of the portal's own and so safe to go to.
pub fn own_page(address: &str) -> Option<&str> {
    let path = address.split('?').next()?;
    let is_name =
        |part: &str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it));
    (path.split('/').all(is_name) && address.bytes().all(|byte| byte.is_ascii_graphic())).then_some(address)
}

impl Frame {
    pub fn new(service: Arc<Service>, uri: &Uri) -> Self {
        let path = uri.path().strip_prefix('/').unwrap_or_default().to_owned();
        Self { service, path, query: uri.query().map(str::to_owned), seat: None, theme: None, is_for_customers: false }
    }

    pub fn fields(&self) -> Fields {
        Fields::read(self.query.as_deref().unwrap_or_default().as_bytes())
    }

    /// With its query.
    pub fn address(&self) -> String {
        self.query.as_ref().map_or_else(|| self.path.clone(), |query| format!("{}?{query}", self.path))
    }

    pub fn parent(&self) -> Option<&str> {
        self.path.rsplit_once('/').map(|(parent, _)| parent)
    }

    pub fn app_slug(&self) -> Option<&str> {
        self.path.strip_prefix("apps/")?.split('/').next()
    }

    /// The address of something that belongs to no seat.
    pub fn at_top(&self, address: &str) -> String {
        format!("{}{address}", if self.seat.is_some() { "../../" } else { "" })
    }

    fn asset(&self, name: &str) -> String {
        self.at_top(&assets::address(&self.service.settings, name))
    }

    fn root(&self) -> String {
        format!("./{}", "../".repeat(self.path.matches('/').count()))
    }

    pub fn redirect(&self, to: &str) -> Response {
        Redirect::to(&(self.root() + to)).into_response()
    }

    /// A place in this page. A bare `#name` would lead to the root.
    pub fn anchor(&self, name: &str) -> String {
        format!("./{}#{name}", self.address())
    }

    pub fn is_within(&self, section: &str) -> bool {
        self.path.strip_prefix(section).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    pub fn document(&self, title: &str, body: Markup) -> Response {
        let page = html! {
            (DOCTYPE)
            html lang="en" data-theme=[self.theme] {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    base href=(self.root());
                    title { (title) " · " (self.service.settings.portal_name) }
                    link rel="icon" href=(self.asset("logo"));
                    link rel="stylesheet" href=(self.asset("portal.css"));
                    @for script in assets::scripts() { script type="module" src=(self.asset(script)) {} }
                }
                body { (body) }
            }
        };
        Html(page.into_string()).into_response()
    }

    pub fn brand(&self) -> Markup {
        html! {
            a.brand href="apps" { img src=(self.asset("logo")) alt="" height="24"; (self.service.settings.portal_name) }
        }
    }
}

/// For someone who may not be signed in.
pub fn lone_page(frame: &Frame, title: &str, body: Markup) -> Response {
    frame.document(title, html! { main.lone { (frame.brand()) .card { h1 { (title) } (body) } } })
}

pub fn error_title(error: &Error) -> &'static str {
    match error.code {
        Code::NotFound => "Not found",
        Code::Unauthorized | Code::Forbidden => "Not allowed",
        Code::Unavailable | Code::Internal => "Something went wrong",
        _ => "That could not be done",
    }
}

pub fn error_page(frame: &Frame, error: &Error) -> Response {
    let body = html! { p { (sentence(&error.to_string())) } a.button href="apps" { "Back to the start" } };
    lone_page(frame, error_title(error), body)
}
