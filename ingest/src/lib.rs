//! The front door: events come in over HTTP and AMQP, and everything is managed through the API and
//! the portal. Both of those only translate; what they do is in `ops`.

mod access;
mod api;
mod error;
mod input;
mod intake;
mod matching;
mod metrics;
mod ops;
mod portal;
mod server;
mod service;

use std::sync::{Arc, LazyLock};

use axum::Router;
use futures_util::future::OptionFuture;
use hookhaul_shared::context::Context;
use hookhaul_shared::telemetry;
use tokio::net::TcpListener;

use crate::service::Service;

pub struct Ingest {
    service: Arc<Service>,
    api: TcpListener,
    portal: Option<TcpListener>,
}

impl Ingest {
    /// Opens the listeners and makes the built-in app.
    pub async fn start(context: Context) -> anyhow::Result<Self> {
        LazyLock::force(&metrics::METRICS);
        let api = telemetry::bind("api", "LISTEN", context.settings.listen)?;
        let portal = context.settings.portal_listen.map(|address| telemetry::bind("portal", "PORTAL_LISTEN", address));
        let portal = portal.transpose()?;
        let service = Arc::new(Service::new(context, api.local_addr()?).await?);
        ops::apps::ensure_built_in(&service).await?;
        Ok(Self { service, api, portal })
    }

    /// Runs until it is told to stop and every request under way has its answer.
    pub async fn run(self) -> anyhow::Result<()> {
        let Self { service, api, portal } = self;
        let serve = |listener, routes: Router| {
            server::serve(listener, routes.merge(portal::router(service.clone())), &service.stop)
        };
        tokio::join!(
            serve(api, api::router(service.clone())),
            OptionFuture::from(portal.map(|listener| serve(listener, api::public_router(service.clone())))),
            intake::amqp::consume(&service),
            service.stop.run_until_cancelled(intake::outbox::drain(&service)),
        );
        Ok(())
    }
}
