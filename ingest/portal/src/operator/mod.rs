//! The pages about the whole installation, for operators.

mod apps;
mod audit;
mod catalogs;
mod health;
mod keys;
mod reference;
mod search;
mod usage;

use crate::routes::Routes;

pub fn routes() -> Routes {
    apps::routes()
        .merge(audit::routes())
        .merge(health::routes())
        .merge(search::routes())
        .merge(catalogs::routes())
        .merge(keys::routes())
        .merge(reference::routes())
        .merge(usage::routes())
}
