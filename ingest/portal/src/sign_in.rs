//! The two ways in, a customer's link and an operator's key.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::{HeaderMap, StatusCode, Uri};
use maud::html;

use super::fields::Fields;
use super::session_cookie::{posted_over_https, session_cookie, setting};
use super::view::form::Form;
use super::view::layout::{self, Frame};
use super::visit::Visit;
use crate::routes::Routes;
use hookhaul_api::body::OTHERS;
use hookhaul_control::Service;
use hookhaul_control::access::Permit;
use hookhaul_control::sessions;
use hookhaul_shared::error::{Code, Error, Result};

pub fn routes() -> Routes {
    Routes::new().route("/enter", get(follow_link)).route("/sign-in", get(ask_for_key).post(sign_in))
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
    let (frame, fields) = (Frame::new(service.clone(), &uri), Fields::read(&OTHERS.read((), body, 4096).await?.bytes));
    let signed_in = async {
        let caller = service.keys.authenticate(fields.text("key")).await?;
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
    if let Ok(operator) = visit.permit() {
        sessions::sign_out(&operator, &visit.session.token).await?;
    }
    let cookie = session_cookie(service, String::new(), posted_over_https(&headers)).removal();
    Ok(setting(cookie, visit.frame.redirect("sign-in")))
}
