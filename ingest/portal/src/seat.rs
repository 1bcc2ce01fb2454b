//! A session for each link. A browser's first session has the portal's plain addresses. Any other, and any in a frame,
//! has a seat: the same pages under `s/<seat>/`, with a cookie of its own.

use axum::Router;
use axum::extract::{Request, State};
use axum::response::Response;
use hookhaul_shared::error::{Error, Result};
use sha2::{Digest, Sha256};
use tower_service::Service;

const LINK: &str = "link-";
const OPERATOR: &str = "operator-";

#[derive(Clone, PartialEq, Eq)]
pub struct Seat(String);

impl Seat {
    pub fn of(token: &str, is_link: bool) -> Self {
        let hash = Sha256::new().chain_update("seat:").chain_update(token).finalize();
        Self(format!("{}{}", if is_link { LINK } else { OPERATOR }, hex::encode(&hash[..5])))
    }

    pub fn named(name: &str) -> Option<Self> {
        let hash = name.strip_prefix(LINK).or(name.strip_prefix(OPERATOR))?;
        (hash.len() == 10 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| Self(name.to_owned()))
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    pub fn is_link(&self) -> bool {
        self.0.starts_with(LINK)
    }

    /// From the portal's top.
    pub fn address(&self, page: &str) -> String {
        format!("s/{}/{page}", self.0)
    }
}

/// Takes the seat off the front of the path, and passes the request on.
pub async fn serve(State(mut pages): State<Router>, mut request: Request) -> Result<Response> {
    let seated = request.uri().path_and_query().and_then(|asked| {
        let (seat, page) = asked.as_str().strip_prefix('/')?.split_once('/')?;
        Some((Seat::named(seat)?, format!("/{page}").parse().ok()?))
    });
    let (seat, uri) = seated.ok_or_else(|| Error::not_found("page"))?;
    *request.uri_mut() = uri;
    request.extensions_mut().insert(seat);
    pages.call(request).await.map_err(Error::internal)
}
