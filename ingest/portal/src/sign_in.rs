//! The two ways in, a customer's link and an operator's key, and the way out.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use http::{HeaderMap, StatusCode};
use maud::{Markup, html};

use crate::entrance::Entrance;
use crate::fields::Fields;
use crate::routes::Routes;
use crate::seat::Seat;
use crate::session_cookie::{Tokens, posted_over_https, session_cookie, setting};
use crate::single_sign_on;
use crate::view::form::Form;
use crate::view::layout::{self, Frame, own_page};
use crate::visit::check_form_token;
use hookhaul_api::body::OTHERS;
use hookhaul_control::Service;
use hookhaul_control::access::Permit;
use hookhaul_control::sessions;
use hookhaul_shared::error::{Code, Error, Result};

const MOST_FORM_BYTES: usize = 16 << 10;

pub fn routes() -> Routes {
    Routes::new()
        .route("/enter", get(follow_link))
        .route("/ended", get(async |frame: Frame| link_has_ended(&frame, frame.fields().text("next"))))
        .route(
            "/sign-in",
            get(async |frame: Frame| key_page(&frame, Form::of(frame.fields().without("key")))).post(sign_in),
        )
        .route("/sign-out", post(sign_out))
}

async fn follow_link(frame: Frame, headers: HeaderMap) -> Result<Response> {
    let Some(session) = sessions::follow_link(&frame.service, frame.fields().text("ticket")).await? else {
        return Ok(link_has_ended(&frame, ""));
    };
    let next = &session.app_slug.map_or_else(|| "apps".to_owned(), |slug| format!("apps/{slug}"));
    let over_https = frame.service.public_url.starts_with("https://");
    Entrance { token: &session.token, is_link: true, over_https, next }.enter(&frame, &headers).await
}

/// `page` is "ended" or "sign-in".
fn leading_to(frame: &Frame, page: &str, next: &str) -> String {
    let query = Fields::default().with("next", own_page(next).filter(|next| *next != "apps")).query();
    frame.at_top(&if query.is_empty() { page.to_owned() } else { format!("{page}?{query}") })
}

/// For a page that was asked for without a session.
pub fn turn_away(frame: &Frame, held: &Tokens) -> Response {
    let page = if held.came_by_link(frame.seat.as_ref()) { "ended" } else { "sign-in" };
    frame.redirect(&leading_to(frame, page, &frame.address()))
}

/// For a form that was sent without one, from the page `from`.
pub fn turn_form_away(frame: &Frame, held: &Tokens, from: &str) -> Response {
    if held.came_by_link(frame.seat.as_ref()) {
        return link_has_ended(frame, from);
    }
    let body = html! {
        p { "Nothing was changed. Sign in, and you are taken back to the page." }
        a.button.primary href=(leading_to(frame, "sign-in", from)) { "Sign in" }
    };
    (StatusCode::UNAUTHORIZED, layout::lone_page(frame, "Your sign-in has ended", body)).into_response()
}

fn link_has_ended(frame: &Frame, next: &str) -> Response {
    let body = html! {
        p { "It has expired, was withdrawn, or was signed out of. Get a new one where you got this one." }
        @if !frame.is_for_customers { p.hint { a href=(leading_to(frame, "sign-in", next)) { "I run this service" } } }
    };
    (StatusCode::UNAUTHORIZED, layout::lone_page(frame, "This link has ended", body)).into_response()
}

async fn sign_in(
    State(service): State<Arc<Service>>,
    frame: Frame,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    check_open_to_operators(&frame)?;
    // There is no session yet to make a form's token of.
    if headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin") {
        return Err(Error::new(Code::Forbidden, "sign in on this site's own page"));
    }
    let fields = Fields::read(&OTHERS.read((), body, MOST_FORM_BYTES).await?.bytes);
    let signed_in = async {
        let caller = service.keys.authenticate(fields.text("key")).await?;
        sessions::sign_in(&Permit::new(service.clone(), caller)?).await
    };
    match signed_in.await {
        Ok(token) => {
            let (over_https, next) = (posted_over_https(&headers), own_page(fields.text("next")).unwrap_or("apps"));
            Entrance { token: &token, is_link: false, over_https, next }.enter(&frame, &headers).await
        }
        Err(error) => Ok(key_page(&frame, Form::refused(&fields.without("key"), error.of_field("key")))),
    }
}

pub fn check_open_to_operators(frame: &Frame) -> Result<()> {
    if frame.is_for_customers {
        return Err(Error::new(Code::Forbidden, "operators cannot sign in at this address"));
    }
    Ok(())
}

fn for_customers() -> Markup {
    html! { p.muted { "Here for your own webhooks? Open them from your account with us, which makes you a new link." } }
}

fn key_page(frame: &Frame, form: Form) -> Response {
    if frame.is_for_customers {
        return layout::lone_page(frame, "You need a link", for_customers());
    }
    let body = html! {
        (for_customers())
        (single_sign_on::button(frame, form.values.text("next")))
        form method="post" action=(frame.at_top("sign-in")) {
            input type="hidden" name="next" value=(form.values.text("next"));
            (form.password("key", "API key", "For operators. A key that may only publish cannot sign in."))
            button.primary { "Sign in" }
        }
    };
    form.answer(layout::lone_page(frame, "Sign in", body))
}

/// Outside `admit`, because it must work once the session has ended, and be at the top, where the cookies are.
async fn sign_out(frame: Frame, headers: HeaderMap, body: Body) -> Result<Response> {
    let fields = Fields::read(&OTHERS.read((), body, MOST_FORM_BYTES).await?.bytes);
    let (service, held, seat) = (&frame.service, Tokens::sent_in(&headers), Seat::named(fields.text("seat")));
    let left = frame.redirect(&frame.at_top(if held.came_by_link(seat.as_ref()) { "ended" } else { "sign-in" }));
    let Some(token) = held.at(seat.as_ref()) else { return Ok(left) };
    check_form_token(&fields, token)?;
    if let Some(session) = sessions::find(service, token).await?
        && let Ok(operator) = Permit::new(service.clone(), session.caller)
    {
        sessions::sign_out(&operator, token).await?;
    }
    let places = held.seated.iter().map(|(seat, _)| Some(seat)).chain([None]);
    let removal = |place| session_cookie(service, place, "", posted_over_https(&headers)).removal();
    Ok(setting(places.filter(|place| held.at(*place) == Some(token)).map(removal), left))
}
