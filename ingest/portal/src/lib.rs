//! The portal. Like the API, it only translates: a handler reads a form, calls operations, and draws a page.
//!
//! Every address in a page is relative to the portal's root, which the page names by its own depth. So the
//! portal works under any host and path prefix without being told which.

mod admit;
mod assets;
mod brand;
mod catalog_parts;
mod customer;
mod entrance;
mod fields;
mod operator;
mod routes;
mod seat;
mod session_cookie;
mod shell;
mod sign_in;
mod single_sign_on;
mod submit;
mod view;
mod visit;

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{any, get};
use http::HeaderValue;
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS};

use self::routes::Routes;
use self::view::layout::{self, Frame};
use hookhaul_control::Service;
use hookhaul_shared::error::Error;

pub fn router(service: Arc<Service>) -> Router {
    let signed_in = Routes::merge(customer::routes(), operator::routes())
        .route_layer(from_fn_with_state(service.clone(), admit::admit));
    let pages = Routes::merge(signed_in, sign_in::routes())
        .merge(single_sign_on::routes())
        .merge(assets::routes(&service.settings))
        .fallback(async || Error::not_found("page"))
        .layer(from_fn_with_state(service.clone(), finish));
    Router::new()
        .route("/", get(async || Redirect::to("portal/apps")))
        .route("/portal", get(async || Redirect::to("portal/apps")))
        .route("/portal/", get(async || Redirect::to("apps")))
        .nest_service("/portal/s", any(seat::serve).with_state::<()>(pages.clone().with_state(service.clone())))
        .nest("/portal", pages)
        .with_state(service)
}

/// Turns an error into a page, and tells the browser how little a page may do.
async fn finish(frame: Frame, request: Request, next: Next) -> Response {
    let mut response = next.run(request).await;
    if let Some(error) = response.extensions_mut().remove::<Error>() {
        response = (error.code.status(), layout::error_page(&frame, &error)).into_response();
        response.extensions_mut().insert(error);
    }

    let ancestors = match &frame.service.settings.portal_frame_ancestors[..] {
        [] => "'none'".to_owned(),
        origins => origins.join(" "),
    };
    let policy = format!(
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'self'; frame-ancestors {ancestors}"
    );
    let headers = response.headers_mut();
    headers
        .entry(CONTENT_SECURITY_POLICY)
        .or_insert(policy.try_into().expect("the settings allow only printable origins"));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(REFERRER_POLICY, HeaderValue::from_static("same-origin"));
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}
