//! The cookies that hold sessions' tokens: a plain one, and one for each seat.

use axum::response::{AppendHeaders, IntoResponse, Response};
use cookie::{Cookie, CookieBuilder, SameSite};
use hookhaul_control::Service;
use http::HeaderMap;
use http::header::{COOKIE, ORIGIN, SET_COOKIE};

use crate::seat::Seat;

const PLAIN: &str = "hookhaul_session";
const SEATED: &str = "hookhaul_session_";
/// All are sent with every request, and proxies refuse long headers.
pub const MOST_SEATS: usize = 20;

/// The tokens that a browser holds.
#[derive(Default)]
pub struct Tokens {
    pub plain: Option<String>,
    /// Newest first.
    pub seated: Vec<(Seat, String)>,
}

impl Tokens {
    pub fn sent_in(headers: &HeaderMap) -> Self {
        let lines = headers.get_all(COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
        let mut tokens = Self::default();
        for cookie in lines.flat_map(Cookie::split_parse).flatten() {
            match cookie.name().strip_prefix(SEATED).and_then(Seat::named) {
                Some(seat) => tokens.seated.push((seat, cookie.value().to_owned())),
                None if cookie.name() == PLAIN => tokens.plain = Some(cookie.value().to_owned()),
                None => {}
            }
        }
        tokens.seated.reverse();
        tokens.seated.truncate(2 * MOST_SEATS);
        tokens
    }

    pub fn at(&self, seat: Option<&Seat>) -> Option<&str> {
        match seat {
            Some(seat) => self.seated.iter().find(|(held, _)| held == seat).map(|(_, token)| &token[..]),
            None => self.plain.as_deref(),
        }
    }

    /// It holds after the session has ended too, since every link leaves a seat's cookie.
    pub fn came_by_link(&self, seat: Option<&Seat>) -> bool {
        match seat {
            Some(seat) => seat.is_link(),
            None => self.plain.as_ref().is_some_and(|token| self.at(Some(&Seat::of(token, true))).is_some()),
        }
    }
}

/// With no `Path`, it is for the folder of the page that sets it, which must be the portal's top.
pub fn session_cookie(service: &Service, seat: Option<&Seat>, token: &str, over_https: bool) -> CookieBuilder<'static> {
    let name = seat.map_or_else(|| PLAIN.to_owned(), |seat| format!("{SEATED}{}", seat.name()));
    // A frame in another site gets no `Lax` cookie, and browsers take the other kind only over HTTPS.
    let framed = over_https && !service.settings.portal_frame_ancestors.is_empty();
    Cookie::build((name, token.to_owned()))
        .http_only(true)
        .secure(over_https)
        .same_site(if framed { SameSite::None } else { SameSite::Lax })
        .partitioned(framed)
}

pub fn posted_over_https(headers: &HeaderMap) -> bool {
    headers.get(ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https://"))
}

pub fn setting<'a>(cookies: impl IntoIterator<Item = CookieBuilder<'a>>, response: Response) -> Response {
    (AppendHeaders(cookies.into_iter().map(|cookie| (SET_COOKIE, cookie.to_string()))), response).into_response()
}
