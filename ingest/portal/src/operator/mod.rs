//! The pages about the whole installation, for those who sign in with a key.

mod apps;
mod catalogs;
mod keys;
mod reference;

use crate::routes::Routes;

pub fn routes() -> Routes {
    apps::routes().merge(catalogs::routes()).merge(keys::routes()).merge(reference::routes())
}
