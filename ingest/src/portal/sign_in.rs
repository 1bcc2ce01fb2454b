//! The two ways in, a customer's link and an operator's key, and the cookie that both end in.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use cookie::{Cookie, CookieBuilder, SameSite};
use http::header::{COOKIE, ORIGIN, SET_COOKIE};
use http::{HeaderMap, StatusCode, Uri};
use maud::html;

use super::Routes;
use super::fields::Fields;
use super::view::form::Form;
use super::view::layout::{self, Frame};
use super::visit::Visit;
use crate::access::{Permit, authenticate, hash_key};
use crate::api::body::read_body;
use crate::error::{Code, Error, Result};
use crate::ops::sessions;
use crate::service::Service;

const COOKIE_NAME: &str = "hookhaul_session";

pub fn routes() -> Routes {
    Routes::new().route("/enter", get(follow_link)).route("/sign-in", get(ask_for_key).post(sign_in))
}

pub fn token_in(headers: &HeaderMap) -> Option<String> {
    let lines = headers.get_all(COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
    cookies.find(|cookie| cookie.name() == COOKIE_NAME).map(|cookie| cookie.value().to_owned())
}

/// With no `Path`, it is for the folder of the page that sets it, which is the portal's root.
fn session_cookie(service: &Service, token: String, over_https: bool) -> CookieBuilder<'static> {
    // A frame in another site gets no `Lax` cookie, and browsers take the other kind only over HTTPS.
    let framed = over_https && !service.settings.portal_frame_ancestors.is_empty();
    Cookie::build((COOKIE_NAME, token))
        .http_only(true)
        .secure(over_https)
        .same_site(if framed { SameSite::None } else { SameSite::Lax })
        .partitioned(framed)
}

fn posted_over_https(headers: &HeaderMap) -> bool {
    headers.get(ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https://"))
}

fn setting(cookie: CookieBuilder, response: Response) -> Response {
    ([(SET_COOKIE, cookie.to_string())], response).into_response()
}

async fn follow_link(State(service): State<Arc<Service>>, uri: Uri) -> Result<Response> {
    let (frame, query) = (Frame::new(service.clone(), &uri), Fields::read(uri.query().unwrap_or_default().as_bytes()));
    let Some(session) = sessions::find(&service, query.text("ticket")).await? else {
        let body = html! { p { "It has expired, or was withdrawn. Ask for a new one where you got this one." } };
        return Ok((StatusCode::UNAUTHORIZED, layout::lone_page(&frame, "This link has ended", body)).into_response());
    };
    let home = session.app_slug.map_or_else(|| "apps".to_owned(), |slug| format!("apps/{slug}"));
    Ok(setting(
        session_cookie(&service, session.token, service.public_url.starts_with("https://")),
        frame.redirect(&home),
    ))
}

async fn ask_for_key(State(service): State<Arc<Service>>, uri: Uri) -> Response {
    key_page(&Frame::new(service, &uri), Form::default())
}

async fn sign_in(State(service): State<Arc<Service>>, uri: Uri, headers: HeaderMap, body: Body) -> Result<Response> {
    // There is no session yet to make a form's token of.
    if headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin") {
        return Err(Error::new(Code::Forbidden, "sign in on this site's own page"));
    }
    let (frame, fields) =
        (Frame::new(service.clone(), &uri), Fields::read(&read_body(&service, body, 4096).await?.bytes));
    let signed_in = async {
        let caller = authenticate(&service, hash_key(fields.text("key"))).await?;
        sessions::sign_in(&Permit::new(service.clone(), caller)?).await
    };
    Ok(match signed_in.await {
        Ok(token) => setting(session_cookie(&service, token, posted_over_https(&headers)), frame.redirect("apps")),
        Err(error) => key_page(&frame, Form::refused(&Fields::default(), error.of_field("key"))),
    })
}

fn key_page(frame: &Frame, form: Form) -> Response {
    let body = html! {
        form method="post" action="sign-in" {
            (form.password("key", "API key", "The ADMIN_KEY, or a key with the scope admin or read."))
            button.primary { "Sign in" }
        }
        p.muted { "Did you come by a link? Then it has ended. Ask for a new one where you got it." }
    };
    form.answer(layout::lone_page(frame, "Sign in", body))
}

pub async fn sign_out(headers: HeaderMap, visit: Visit) -> Result<Response> {
    let service = &visit.frame.service;
    sessions::sign_out(service, &visit.session).await?;
    let cookie = session_cookie(service, String::new(), posted_over_https(&headers)).removal();
    Ok(setting(cookie, visit.frame.redirect("sign-in")))
}
