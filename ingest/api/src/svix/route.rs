//! Routes as a table, so that each can be served under every spelling and listed in the document.

use axum::Router;
use axum::routing::MethodRouter;

use crate::extract::Api;

/// A library that is given a URL with a slash at its end sends the second.
pub const BASES: [&str; 2] = ["/api/v1", "//api/v1"];

pub struct Route {
    pub path: &'static str,
    /// Each with its handler's name.
    pub methods: &'static [(&'static str, &'static str)],
    pub handlers: MethodRouter<Api>,
}

macro_rules! routes {
    ($($path:literal => $($method:ident $handler:expr),+;)+) => {
        vec![$(super::route::Route {
            path: $path,
            methods: &[$((stringify!($method), stringify!($handler))),+],
            handlers: axum::routing::MethodRouter::new()$(.$method($handler))+,
        }),+]
    };
}
pub(super) use routes;

/// Old libraries end every path with a slash.
pub fn mount(routes: Vec<Route>) -> Router<Api> {
    let mut router = Router::new();
    for Route { path, handlers, .. } in routes {
        for spelling in BASES.iter().flat_map(|base| [format!("{base}{path}"), format!("{base}{path}/")]) {
            router = router.route(&spelling, handlers.clone());
        }
    }
    router
}
