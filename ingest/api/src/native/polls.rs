use axum::extract::FromRequestParts;
use hookhaul_control::access::Manage;
use hookhaul_control::polling::{self, Poll, PolledEvents, Poller};
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::endpoint::POLL_TOKEN_PREFIX;
use http::request::Parts;
use utoipa_axum::routes;

use super::reply::{Reply, Routes};
use crate::extract::{Api, Id, InApp, Input, Slug, bearer};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(poll_endpoint))
}

impl FromRequestParts<Api> for Poller {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self> {
        let token = bearer(&parts.headers)?.to_owned();
        if !token.starts_with(POLL_TOKEN_PREFIX) {
            let InApp::<Manage>(app, endpoint) = InApp::from_request_parts(parts, api).await?;
            return Self::of(&app, endpoint).await;
        }
        let Slug(slug) = Slug::from_request_parts(parts, api).await?;
        let Id::<String>(endpoint) = Id::from_request_parts(parts, api).await?;
        Self::with_token(api.0.clone(), &slug, &endpoint, &token).await
    }
}

/// Fetch an endpoint's events
///
/// For an endpoint of the type `poll`, with its `poll_token` or an `admin` key. It answers as soon as there is something.
/// Events that the next poll does not acknowledge come again after the endpoint's `timeout_seconds`.
#[utoipa::path(
    post, path = "/webhooks/apps/{app_slug}/endpoints/{endpoint_id}/poll", tag = "Endpoints",
    request_body = Option<Poll>, responses((status = OK, body = PolledEvents))
)]
async fn poll_endpoint(poller: Poller, Input(poll): Input<Poll>) -> Reply<PolledEvents> {
    Reply(polling::poll(poller, poll).await)
}
