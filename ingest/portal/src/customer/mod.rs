//! The pages of one app. Operators see them too, with more that they may do.

mod catalog;
mod consumer;
mod deliveries;
mod delivery;
mod endpoint;
mod endpoint_details;
mod endpoint_form;
mod endpoints;
mod events;
mod filters;
mod overview;
mod quota;
mod replay_form;
mod replays;
mod request;
mod settings;
mod signing;
mod status;
mod transformation;
mod trouble;

use crate::routes::Routes;

pub fn routes() -> Routes {
    let areas = [
        overview::routes(),
        endpoints::routes(),
        endpoint::routes(),
        endpoint_form::routes(),
        consumer::routes(),
        transformation::routes(),
        events::routes(),
        deliveries::routes(),
        delivery::routes(),
        replays::routes(),
        replay_form::routes(),
        trouble::routes(),
        catalog::routes(),
        signing::routes(),
        settings::routes(),
    ];
    Routes::new().nest("/apps/{app}", areas.into_iter().fold(Routes::new(), Routes::merge))
}
