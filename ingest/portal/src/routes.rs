use std::sync::Arc;

use axum::Router;
use hookhaul_control::Service;

pub type Routes = Router<Arc<Service>>;
