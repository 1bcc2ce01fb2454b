//! The rules for an endpoint's subscriptions, and for those of a whole app together.

use hookhaul_intake::matching::settle_subscription;
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::{EndpointId, EventDefinition, Subscription};
use hookhaul_shared::sql;
use hookhaul_shared::store::Statement;

use crate::access::OpenApp;
use crate::change::Change;
use crate::service::Service;

const MOST: usize = 1000;
/// Intake holds them in memory. This is 1,000 endpoints, each with 200 filters of 60 bytes.
const MOST_BYTES_IN_APP: i64 = 24 << 20;

pub async fn settled(
    service: &Service,
    mut given: Vec<Subscription>,
    catalog: Vec<EventDefinition>,
) -> Result<Vec<Subscription>> {
    if given.len() > MOST {
        let problem = format!("must hold {MOST} at most; a wildcard such as `invoice.*` covers many");
        return Err(Error::invalid("subscriptions", problem));
    }
    let settling = service.intake.workers.run(None, move |slices| {
        for (index, subscription) in given.iter_mut().enumerate() {
            slices.proceed()?;
            settle_subscription(subscription, &catalog)
                .map_err(|error| error.of_field(format!("subscriptions[{index}]")))?;
        }
        given.sort_by(|a, b| a.event_name.cmp(&b.event_name));
        Ok(given)
    });
    settling.await
}

/// An app that was over the limit before there was one may still shrink, or stay as it is.
pub async fn check_room(app: &OpenApp, change: &Change<'_>, id: EndpointId, wanted: &[Subscription]) -> Result<()> {
    const WOULD_OVERFLOW: Statement<bool> = sql!(bool => "
        SELECT coalesce(sum(bytes) FILTER (WHERE id <> $2), 0) + $3::bigint > greatest(sum(bytes), $4::bigint)
        FROM (SELECT id, (SELECT subscription_bytes FROM endpoint_specs WHERE endpoint_id = id) AS bytes
              FROM endpoints WHERE app_id = $1 AND deleted_at IS NULL) AS sizes");
    // Adding up costs as much as the app has endpoints, and so few bytes are bounded by their number.
    if wanted.iter().all(|subscription| subscription.rules() == "{}") && wanted.len() < 4 {
        return Ok(());
    }
    let bytes = serde_json::to_vec(wanted).map_err(Error::internal)?.len() as i64;
    if change.query_one(WOULD_OVERFLOW, &[&app.id, &id, &bytes, &MOST_BYTES_IN_APP]).await? {
        let problem = format!(
            "would take the subscriptions and filters of the app past their limit of {} MiB in all",
            MOST_BYTES_IN_APP >> 20
        );
        return Err(Error::invalid("subscriptions", problem));
    }
    Ok(())
}
