//! News for operators, committed with its cause: operational events, and emails.

use serde_json::Value;

use super::{Json, NoColumns, Result, Statement, Transaction, column};
use crate::model::{AppId, BUILT_IN_APP, EndpointId, OutboxId};
use crate::{keywords, sql};

keywords! {
    NoticeKind {
        CertificateExpiring = "certificate_expiring",
        Disabled = "disabled",
        Failing = "failing",
    }
}

/// Whom to tell about the endpoint `e`.
const EMAILS: &str = "(SELECT spec -> 'failure_notification_emails' FROM app_specs WHERE app_id = e.app_id)";

/// Queues one event for each payload, adding the slug of the app it is about. What befalls the
/// built-in app raises nothing, or a broken receiver of these events would feed itself.
pub async fn raise(transaction: &Transaction, event_name: &str, payloads: &[(AppId, Value)]) -> Result<()> {
    const RAISE: Statement<NoColumns> = sql!(
        "
        INSERT INTO outbox (id, event_name, payload)
        SELECT raised.id, $1, (raised.payload || jsonb_build_object('app_slug', apps.slug))::json
        FROM unnest($2::uuid[], $3::uuid[], $4::jsonb[]) AS raised (id, app_id, payload)
        JOIN apps ON apps.id = raised.app_id AND apps.slug <> $5 AND apps.deleted_at IS NULL"
    );
    if !payloads.is_empty() {
        let ids = column(payloads, |_| OutboxId::mint());
        let (apps, payloads) = (column(payloads, |(app, _)| app), column(payloads, |(_, payload)| Json(payload)));
        transaction.execute(RAISE, &[&event_name, &ids, &apps, &payloads, &BUILT_IN_APP]).await?;
    }
    Ok(())
}

pub async fn notify_disabled(transaction: &Transaction, endpoints: &[EndpointId]) -> Result<()> {
    const NOTIFY: Statement<NoColumns> = sql!(
        "
        INSERT INTO notices (endpoint_id, kind, recipient)
        SELECT id, 'disabled', jsonb_array_elements_text(",
        EMAILS,
        ")
        FROM endpoints e WHERE id = ANY($1)"
    );
    transaction.execute(NOTIFY, &[&endpoints]).await.map(drop)
}

/// At most once a day for each endpoint.
pub(super) async fn notify_failing(transaction: &Transaction, endpoints: &[EndpointId]) -> Result<()> {
    const NOTIFY: Statement<NoColumns> = sql!(
        "
        WITH noticed AS (
            UPDATE endpoints e SET failure_noticed_at = now()
            WHERE id = ANY($1) AND deleted_at IS NULL
              AND (failure_noticed_at IS NULL OR failure_noticed_at < now() - interval '24 hours')
              AND ",
        EMAILS,
        " <> '[]'
            RETURNING id, app_id)
        INSERT INTO notices (endpoint_id, kind, recipient)
        SELECT id, 'failing', jsonb_array_elements_text(",
        EMAILS,
        ") FROM noticed e"
    );
    if !endpoints.is_empty() {
        transaction.execute(NOTIFY, &[&endpoints]).await?;
    }
    Ok(())
}
