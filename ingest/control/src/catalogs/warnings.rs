//! What is allowed in a catalog, but unlikely to be meant.

use hookhaul_intake::matching::{Schema, first_unknown_path};
use hookhaul_shared::error::Result;
use hookhaul_shared::model::{EndpointId, EventDefinition, Subscription};
use hookhaul_shared::store::{Json, Statement};
use hookhaul_shared::{row, sql};

use crate::service::Service;

const MOST: usize = 20;

row! {
    struct Filtering {
        id: EndpointId,
        slug: String,
        subscriptions: Json<Vec<Subscription>>,
    }
}

/// The endpoints of the catalog's apps, as far as 4 MiB of their subscriptions go.
const ENDPOINTS: Statement<Filtering> = sql!(Filtering => "
    SELECT id, slug, (SELECT subscriptions FROM endpoints WHERE id = sized.id) FROM (
        SELECT e.id, slug, sum(subscription_bytes) OVER (ORDER BY subscription_bytes, e.id) AS bytes
        FROM apps JOIN endpoints e ON e.app_id = apps.id JOIN endpoint_specs ON endpoint_id = e.id
        WHERE catalog_slug = $1 AND e.deleted_at IS NULL) AS sized
    WHERE bytes < 4 << 20");

const IS_ENFORCED: Statement<bool> = sql!(bool => "
    SELECT EXISTS (SELECT FROM apps JOIN app_specs ON app_id = id WHERE catalog_slug = $1 AND spec -> 'validate_payloads' = 'true')");

pub async fn warnings(service: &Service, slug: &str, events: Vec<EventDefinition>) -> Result<Vec<String>> {
    let search = service.database.search().await?;
    let (endpoints, is_enforced) =
        (search.query(ENDPOINTS, &[&slug]).await?, search.query_one(IS_ENFORCED, &[&slug]).await?);
    drop(search);
    let finding = service.intake.workers.run(None, move |slices| {
        let mut warnings = Vec::new();
        for event in &events {
            slices.proceed()?;
            if let Some((schema, example)) = event.schema.as_ref().zip(event.example_payload.as_ref())
                && let Err(error) = Schema::compile(schema).and_then(|schema| schema.check(example.get().as_bytes()))
            {
                warnings.push(format!("the example of `{}` {}", event.name, error.problem));
            }
            if event.is_archived && is_enforced {
                warnings.push(format!(
                    "`{}` is archived, but apps that validate payloads still accept it; delete it to refuse it",
                    event.name
                ));
            }
        }
        for Filtering { id, slug, subscriptions } in endpoints {
            for subscription in subscriptions.0 {
                slices.proceed()?;
                let name = &subscription.event_name;
                warnings.extend(first_unknown_path(&subscription, &events).map(|path| {
                    format!(
                        "endpoint {id} of `{slug}` filters `{name}` on `{path}`, which is not a field in its schema"
                    )
                }));
            }
        }
        warnings.truncate(MOST);
        Ok(warnings)
    });
    finding.await
}
