use utoipa_axum::routes;

use super::reply::Routes;
use super::reply::{Done, Reply};
use crate::extract::Input;
use hookhaul_control::access::{Access, Administer, Permit};
use hookhaul_control::sessions::{self, Link, NewLink};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(create_link)).routes(routes!(end_links))
}

/// Make a customer's link to the portal
///
/// It works until it expires, the app's links are ended, or the key that made it is revoked.
#[utoipa::path(
    post, path = "/session/tickets", tag = "Portal",
    request_body = NewLink, responses((status = OK, body = Link))
)]
async fn create_link(permit: Permit<Administer>, Input(new): Input<NewLink>) -> Reply<Link> {
    Reply(sessions::create_link(&permit, new).await)
}

/// End all of an app's links
///
/// Customers who came in through them are signed out at once.
#[utoipa::path(
    delete, path = "/webhooks/apps/{app_slug}/sessions", tag = "Portal",
    responses((status = OK, body = Done))
)]
async fn end_links(app: Access<Administer>) -> Reply<Done> {
    sessions::end_links(&app).await.into()
}
