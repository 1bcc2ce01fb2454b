//! Gives a new session its place in a browser, and finds it again.

use axum::response::Response;
use hookhaul_control::access::Read;
use hookhaul_control::sessions::{self, Session};
use hookhaul_shared::error::Result;
use hookhaul_shared::store::format;
use http::HeaderMap;

use crate::seat::Seat;
use crate::session_cookie::{MOST_SEATS, Tokens, session_cookie, setting};
use crate::view::layout::Frame;

pub struct Entrance<'a> {
    pub token: &'a str,
    pub is_link: bool,
    pub over_https: bool,
    /// The page to go to.
    pub next: &'a str,
}

impl Entrance<'_> {
    /// Disturbs no other session that the browser holds.
    pub async fn enter(self, frame: &Frame, headers: &HeaderMap) -> Result<Response> {
        let (held, seat) = (Tokens::sent_in(headers), Seat::of(self.token, self.is_link));
        let plain_is_taken = match held.at(None).filter(|plain| *plain != self.token) {
            Some(other) => find(frame, other).await?.is_some(),
            None => false,
        };
        // The frames of one page load at once, and each would find the plain cookie free.
        let is_framed = headers.get("sec-fetch-dest").is_some_and(|destination| destination == "iframe");
        // The release before knows no seats, and may get the next request.
        let is_seated = (plain_is_taken || is_framed) && format::seen_finished();

        let cookie = |seat: Option<&Seat>, token: &str| session_cookie(&frame.service, seat, token, self.over_https);
        let mut cookies = Vec::new();
        cookies.extend((!plain_is_taken || !is_seated).then(|| cookie(None, self.token)));
        cookies.extend((is_seated || self.is_link).then(|| cookie(Some(&seat), self.token)));
        let others = held.seated.iter().filter(|(other, _)| *other != seat);
        cookies.extend(others.skip(MOST_SEATS - 1).map(|(oldest, _)| cookie(Some(oldest), "").removal()));
        let next = if is_seated { seat.address(self.next) } else { self.next.to_owned() };
        Ok(setting(cookies, frame.redirect(&frame.at_top(&next))))
    }
}

/// Cookies do not tell ports apart, so an operator's can come to the customers' address.
async fn find(frame: &Frame, token: &str) -> Result<Option<Session>> {
    let session = sessions::find(&frame.service, token).await?;
    Ok(session.filter(|session| !(frame.is_for_customers && session.caller.may::<Read>())))
}

pub async fn session_at(frame: &Frame, held: &Tokens) -> Result<Option<Session>> {
    match held.at(frame.seat.as_ref()) {
        Some(token) => find(frame, token).await,
        None => Ok(None),
    }
}

/// For the plain address of an app that the plain session cannot see, as in a bookmark or an email: a seat that can.
pub async fn better_seat(frame: &Frame, held: &Tokens, plain: Option<&Session>) -> Result<Option<Seat>> {
    let Some(slug) = frame.app_slug().filter(|_| frame.seat.is_none() && format::seen_finished()) else {
        return Ok(None);
    };
    let sees_it = |session: &Session| session.app_slug.as_ref().is_none_or(|own| own == slug);
    if !plain.is_some_and(sees_it) {
        for (seat, token) in &held.seated {
            if find(frame, token).await?.as_ref().is_some_and(sees_it) {
                return Ok(Some(seat.clone()));
            }
        }
    }
    Ok(None)
}
