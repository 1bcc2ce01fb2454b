//! Tells an app, once, that the client certificate of one of its endpoints is about to expire.

use hookhaul_shared::context::Context;
use hookhaul_shared::model::endpoint::without_query;
use hookhaul_shared::model::{AppId, EndpointId, Time};
use hookhaul_shared::store::{NoColumns, Statement, column, outbox};
use hookhaul_shared::tls::EXPIRY_WARNING;
use hookhaul_shared::{row, sql};
use serde_json::json;

use crate::chores::Progress;

row! {
    struct Expiring {
        id: EndpointId,
        app_id: AppId,
        url: Option<String>,
        expires_at: Time,
    }
}

const TAKE: Statement<Expiring> = sql!(Expiring => "
    UPDATE client_certificates c SET announced = true
    WHERE endpoint_id = ANY(ARRAY(
        SELECT endpoint_id FROM client_certificates
        WHERE NOT announced AND expires_at <= now() + make_interval(days => $1) LIMIT 100 FOR UPDATE SKIP LOCKED))
    RETURNING endpoint_id AS id, (SELECT app_id FROM endpoints WHERE id = c.endpoint_id),
              (SELECT spec ->> 'url' FROM endpoint_specs WHERE endpoint_id = c.endpoint_id) AS url, expires_at");

const NOTIFY: Statement<NoColumns> = sql!("
    INSERT INTO notices (endpoint_id, kind, recipient)
    SELECT id, 'certificate_expiring',
           jsonb_array_elements_text((SELECT spec -> 'failure_notification_emails' FROM app_specs WHERE app_id = e.app_id))
    FROM endpoints e WHERE id = ANY($1)");

pub async fn announce_expiring(context: &Context) -> anyhow::Result<Progress> {
    let transaction = context.database.transaction().await?;
    let expiring = transaction.query(TAKE, &[&(EXPIRY_WARNING.num_days() as i32)]).await?;
    if !expiring.is_empty() {
        let announcements = expiring.iter().map(|Expiring { id, app_id, url, expires_at }| {
            (*app_id, json!({ "endpoint_id": id, "url": url.as_deref().map(without_query), "expires_at": expires_at }))
        });
        let announcements: Vec<_> = announcements.collect();
        outbox::raise(&transaction, "endpoint.certificate_expiring", &announcements).await?;
        transaction.execute(NOTIFY, &[&column(&expiring, |it| it.id)]).await?;
    }
    transaction.commit().await?;
    Ok(Progress::more_if(!expiring.is_empty()))
}
