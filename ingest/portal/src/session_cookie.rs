//! The cookie that holds a session's token.

use axum::response::{IntoResponse, Response};
use cookie::{Cookie, CookieBuilder, SameSite};
use hookhaul_control::Service;
use http::HeaderMap;
use http::header::{COOKIE, ORIGIN, SET_COOKIE};

const COOKIE_NAME: &str = "hookhaul_session";

pub fn token_in(headers: &HeaderMap) -> Option<String> {
    let lines = headers.get_all(COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
    cookies.find(|cookie| cookie.name() == COOKIE_NAME).map(|cookie| cookie.value().to_owned())
}

/// With no `Path`, it is for the folder of the page that sets it, which is the portal's root.
pub fn session_cookie(service: &Service, token: String, over_https: bool) -> CookieBuilder<'static> {
    // A frame in another site gets no `Lax` cookie, and browsers take the other kind only over HTTPS.
    let framed = over_https && !service.settings.portal_frame_ancestors.is_empty();
    Cookie::build((COOKIE_NAME, token))
        .http_only(true)
        .secure(over_https)
        .same_site(if framed { SameSite::None } else { SameSite::Lax })
        .partitioned(framed)
}

pub fn posted_over_https(headers: &HeaderMap) -> bool {
    headers.get(ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https://"))
}

pub fn setting(cookie: CookieBuilder, response: Response) -> Response {
    ([(SET_COOKIE, cookie.to_string())], response).into_response()
}
