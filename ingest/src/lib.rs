//! The front door. It wires four crates, each of which knows only those before it, and serves them: `intake` accepts
//! events, `control` does everything else, and `api` and `portal` translate for programs and for people.

mod server;

use std::sync::{Arc, LazyLock};

use anyhow::bail;
use axum::{Extension, Router};
use futures_util::future::OptionFuture;
use hookhaul_api::extract::CustomersOnly;
use hookhaul_api::{cors, native, svix};
use hookhaul_control::{Service, apps};
use hookhaul_intake::{METRICS, amqp, broadcasts, outbox};
use hookhaul_shared::context::Context;
use hookhaul_shared::settings::Settings;
use hookhaul_shared::telemetry;
use tokio::net::TcpListener;

pub struct Ingest {
    service: Arc<Service>,
    api: TcpListener,
    portal: Option<TcpListener>,
}

impl Ingest {
    /// Opens the listeners and makes the built-in app.
    pub async fn start(context: Context) -> anyhow::Result<Self> {
        LazyLock::force(&METRICS);
        LazyLock::force(&server::RESPONSES);
        let api = telemetry::bind("api", "LISTEN", context.settings.listen)?;
        let portal = context.settings.portal_listen.map(|address| telemetry::bind("portal", "PORTAL_LISTEN", address));
        let portal = portal.transpose()?;
        warn_of_idle_settings(&context.settings);
        let service = Arc::new(Service::new(context, api.local_addr()?).await?);
        apps::ensure_built_in(service.clone()).await?;
        Ok(Self { service, api, portal })
    }

    /// Runs until it is told to stop and every request under way has its answer.
    pub async fn run(self) -> anyhow::Result<()> {
        let Self { service, api, portal } = self;
        let intake = &service.intake;
        let serve = |listener, routes: Router, admits_operators: bool| {
            let routes = cors::for_browsers(routes, &service.settings).merge(hookhaul_portal::router(service.clone()));
            let routes = if admits_operators { routes } else { routes.layer(Extension(CustomersOnly)) };
            server::serve(listener, routes, &intake.stop)
        };
        let serve_customers = |listener| {
            serve(listener, native::public_router(service.clone()), service.settings.portal_listen_operators)
        };
        let serving = async {
            tokio::join!(
                serve(api, native::router(service.clone()).merge(svix::router(service.clone())), true),
                OptionFuture::from(portal.map(serve_customers)),
                amqp::consume(intake),
                intake.stop.run_until_cancelled(outbox::drain(intake)),
                intake.stop.run_until_cancelled(broadcasts::carry_out(intake)),
            )
        };
        tokio::select! {
            _ = serving => Ok(()),
            () = intake.failed() => bail!("the committer ended"),
        }
    }
}

/// They are no errors, since the other roles are given the same settings and need neither.
fn warn_of_idle_settings(settings: &Settings) {
    if !settings.portal_listen_operators && settings.portal_listen.is_none() {
        tracing::warn!("HOOKHAUL_PORTAL_LISTEN_OPERATORS keeps nobody out, since HOOKHAUL_PORTAL_LISTEN is not set");
    }
    if let Some(oidc) = &settings.oidc
        && [&oidc.admin_groups, &oidc.support_groups, &oidc.read_groups].iter().all(|groups| groups.is_empty())
    {
        tracing::warn!(
            "nobody can sign in by OpenID Connect until HOOKHAUL_OIDC_ADMIN_GROUPS or another list of groups is set"
        );
    }
}
