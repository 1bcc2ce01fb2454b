//! An operator's way in through the identity provider.

use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use cookie::time::Duration;
use cookie::{Cookie, CookieBuilder, SameSite};
use hookhaul_control::oidc::{self, Begun, Ended};
use hookhaul_shared::error::Result;
use hookhaul_shared::input::parse_query;
use http::HeaderMap;
use http::header::COOKIE;
use maud::{Markup, html};

use crate::entrance::Entrance;
use crate::fields::Fields;
use crate::routes::Routes;
use crate::session_cookie::setting;
use crate::sign_in::check_open_to_operators;
use crate::view::layout::{Frame, own_page};

const PENDING: &str = "hookhaul_sign_in";
/// Browsers drop a cookie of over 4 KiB.
const LONGEST_NEXT: usize = 1024;

pub fn routes() -> Routes {
    Routes::new().route("/oidc-sign-in", get(begin)).route("/oidc-callback", get(end))
}

/// It leads to the address that the provider sends the browser back to, since the cookie must be set there.
pub fn button(frame: &Frame, next: &str) -> Markup {
    let query = Fields::default().with("next", Some(next)).query();
    let address = format!("{}/portal/oidc-sign-in?{query}", frame.service.operators_url);
    html! {
        @if frame.service.settings.oidc.is_some() {
            p { a.button.primary href=(address.trim_end_matches('?')) { "Sign in with SSO" } }
        }
    }
}

async fn begin(frame: Frame) -> Result<Response> {
    check_open_to_operators(&frame)?;
    let fields = frame.fields();
    let next = own_page(fields.text("next")).filter(|next| next.len() <= LONGEST_NEXT).unwrap_or("apps");
    let Begun { url, pending } = oidc::begin(&frame.service, next).await?;
    Ok(setting([pending_cookie(&frame, pending)], Redirect::to(&url).into_response()))
}

async fn end(frame: Frame, headers: HeaderMap) -> Result<Response> {
    check_open_to_operators(&frame)?;
    let lines = headers.get_all(COOKIE).iter().filter_map(|line| line.to_str().ok());
    let pending = lines.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == PENDING);
    let callback = parse_query(&frame.fields().query())?;
    let Ended { token, next } = oidc::end(&frame.service, pending.as_ref().map(Cookie::value), callback).await?;
    let entrance = Entrance { token: &token, is_link: false, over_https: is_https(&frame), next: &next };
    Ok(setting([pending_cookie(&frame, String::new()).removal()], entrance.enter(&frame, &headers).await?))
}

fn is_https(frame: &Frame) -> bool {
    frame.service.operators_url.starts_with("https://")
}

/// It outlasts what it holds, so that one who took too long is told so.
fn pending_cookie(frame: &Frame, pending: String) -> CookieBuilder<'static> {
    let cookie = Cookie::build((PENDING, pending)).http_only(true).secure(is_https(frame));
    cookie.same_site(SameSite::Lax).max_age(Duration::HOUR)
}
