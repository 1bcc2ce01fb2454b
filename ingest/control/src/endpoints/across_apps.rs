//! The endpoints of all apps, by how they are doing.

use hookhaul_shared::error::Result;
use hookhaul_shared::model::{EndpointId, Time};
use hookhaul_shared::{keywords, row};
use serde::Serialize;
use utoipa::ToSchema;

use crate::access::{Permit, Read};
use crate::page::{Page, Paging, listing};

keywords! {
    /// An endpoint is `failing` while it is active and its latest attempt failed. It can be `disabled` by hand too.
    EndpointHealth {
        Healthy = "healthy",
        Failing = "failing",
        Disabled = "disabled",
    }
}

row! {
    #[derive(Debug, Serialize, ToSchema)]
    pub struct EndpointSummary {
        pub id: EndpointId,
        pub app_slug: String,
        pub app_name: String,
        pub url: Option<String>,
        pub description: Option<String>,
        pub health: EndpointHealth,
        pub is_active: bool,
        /// Failed attempts since the last success.
        pub failure_count: i32,
        #[schema(value_type = Option<String>, format = DateTime)]
        pub failing_since: Option<Time>,
        #[schema(value_type = Option<String>, format = DateTime)]
        pub last_failure_at: Option<Time>,
        pub auto_disabled: bool,
        #[schema(value_type = Option<String>, format = DateTime)]
        pub auto_disabled_at: Option<Time>,
    }
}

pub async fn across_apps(
    permit: &Permit<Read>,
    health: Option<EndpointHealth>,
    paging: &Paging,
) -> Result<Page<EndpointSummary>> {
    const MATCHING: &str = "
        SELECT id, app_id, health, is_active, failure_count, failing_since, last_failure_at, auto_disabled_at FROM endpoints,
        LATERAL (SELECT CASE WHEN NOT is_active THEN 'disabled' WHEN failure_count > 0 THEN 'failing' ELSE 'healthy' END AS health) AS state
        WHERE deleted_at IS NULL AND ($1::text IS NULL OR health = $1) AND ($2::uuid IS NULL OR app_id = $2)
          AND (SELECT deleted_at IS NULL FROM apps WHERE id = app_id)";
    const SHOWN: &str = "
        SELECT page.*, auto_disabled_at IS NOT NULL AS auto_disabled, nullif(spec ->> 'url', '') AS url, spec ->> 'description' AS description,
               (SELECT slug FROM apps WHERE id = page.app_id) AS app_slug, (SELECT name FROM app_specs WHERE app_id = page.app_id) AS app_name
        FROM page CROSS JOIN LATERAL (SELECT spec FROM endpoint_specs WHERE endpoint_id = page.id LIMIT 1) AS own";
    let Permit { service, caller, .. } = permit;
    let shown = |it: EndpointSummary| {
        Ok(EndpointSummary { url: it.url.as_deref().map(|url| caller.shown_url(url).to_owned()), ..it })
    };
    listing!(EndpointSummary, 2, MATCHING, SHOWN, NewestFirst)
        .page(&service.database, &[&health, &caller.app], paging, shown)
        .await
}
