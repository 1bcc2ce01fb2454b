use hookhaul_shared::model::KeyId;
use utoipa_axum::routes;

use super::reply::Routes;
use super::reply::{Done, Reply};
use crate::extract::{Id, Input, Query};
use hookhaul_control::access::{Own, Permit};
use hookhaul_control::keys::{self, Key, NewKey};
use hookhaul_control::page::{Page, Paging};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_keys, create_key)).routes(routes!(revoke_key))
}

/// List API keys
#[utoipa::path(get, path = "/keys", tag = "API keys", params(Paging), responses((status = OK, body = Page<Key>)))]
async fn list_keys(permit: Permit<Own>, Query(paging): Query<Paging>) -> Reply<Page<Key>> {
    Reply(keys::list(&permit, &paging).await)
}

/// Create an API key
///
/// The key itself is shown only in this answer.
#[utoipa::path(post, path = "/keys", tag = "API keys", request_body = NewKey, responses((status = OK, body = Key)))]
async fn create_key(permit: Permit<Own>, Input(new): Input<NewKey>) -> Reply<Key> {
    Reply(keys::create(&permit, new).await)
}

/// Revoke an API key
#[utoipa::path(delete, path = "/keys/{key_id}", tag = "API keys", responses((status = OK, body = Done)))]
async fn revoke_key(permit: Permit<Own>, Id(id): Id<KeyId>) -> Reply<Done> {
    keys::revoke(&permit, id).await.into()
}
