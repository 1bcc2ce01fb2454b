use hookhaul_control::access::{Access, Permit, Read};
use hookhaul_control::audit::{self, AuditEntry, AuditFilter};
use hookhaul_control::page::{Page, Paging};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::reply::{Reply, Routes};
use crate::extract::Query;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct OfApp {
    /// Finds the entries of deleted apps too.
    app_slug: Option<String>,
}

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list_audit_entries)).routes(routes!(list_app_audit_entries))
}

/// Read the audit log
///
/// Every change, sign-in and reveal of a secret. A key that is bound to an app gets only that app's.
#[utoipa::path(
    get, path = "/audit", tag = "Audit log",
    params(OfApp, AuditFilter, Paging), responses((status = OK, body = Page<AuditEntry>))
)]
async fn list_audit_entries(
    permit: Permit<Read>,
    Query(OfApp { app_slug }): Query<OfApp>,
    Query(filter): Query<AuditFilter>,
    Query(paging): Query<Paging>,
) -> Reply<Page<AuditEntry>> {
    Reply(audit::list(&permit, app_slug.as_deref(), &filter, &paging).await)
}

/// Read an app's audit log
#[utoipa::path(
    get, path = "/webhooks/apps/{app_slug}/audit", tag = "Audit log",
    params(AuditFilter, Paging), responses((status = OK, body = Page<AuditEntry>))
)]
async fn list_app_audit_entries(
    app: Access<Read>,
    Query(filter): Query<AuditFilter>,
    Query(paging): Query<Paging>,
) -> Reply<Page<AuditEntry>> {
    Reply(audit::of_app(&app, &filter, &paging).await)
}
