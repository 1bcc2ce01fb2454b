//! Endpoints: where an app's events go, and how.

mod destination;
mod input;

use std::collections::BTreeMap;

use hookhaul_shared::broker::Ticket;
use hookhaul_shared::model::{BodyFormat, Ending, EndpointId, EndpointNumber, RateLimit, RetryOn, Time};
use hookhaul_shared::signing::EndpointSecrets;
use hookhaul_shared::store::{Json, Row, Transaction, transitions};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use self::destination::MASK;
pub use self::input::EndpointInput;
use self::input::{Config, Surroundings};
use super::page::{Listing, Page, Paging};
use crate::access::{Access, Manage, OpenApp, Permit};
use crate::error::{Error, Result};
use crate::input::required;
use crate::matching::Subscription;

#[derive(Debug, Serialize, ToSchema)]
pub struct Endpoint {
    pub id: EndpointId,
    pub deployment_id: String,
    pub app_slug: String,
    pub url: String,
    pub description: Option<String>,
    /// The values are masked.
    pub headers: BTreeMap<String, String>,
    pub subscriptions: Vec<Subscription>,
    /// Null if the app's secret signs, or for a caller who may not see secrets.
    pub signing_secret: Option<String>,
    /// All attempts, the first included.
    pub max_retries: i32,
    pub timeout_seconds: i32,
    pub retry_on: RetryOn,
    pub body_format: BodyFormat,
    pub rate_limit_config: Option<RateLimit>,
    pub max_concurrency: Option<i32>,
    pub ordered: bool,
    pub is_active: bool,
    /// Failed attempts since the last success.
    pub failure_count: i32,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_failure_at: Option<Time>,
    pub auto_disabled: bool,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub auto_disabled_at: Option<Time>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Time,
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct EndpointFilter {
    pub include_inactive: Option<bool>,
}

impl Endpoint {
    fn from_row(app: &OpenApp, row: &Row) -> Result<Self> {
        let config = Config::from_row(&app.service, row)?;
        let auto_disabled_at: Option<Time> = row.get("auto_disabled_at");
        Ok(Self {
            id: row.get("id"),
            deployment_id: app.service.deployment_id.clone(),
            app_slug: app.slug.clone(),
            url: config.url,
            description: config.description,
            headers: config.secrets.headers.into_keys().map(|name| (name, MASK.to_owned())).collect(),
            subscriptions: config.subscriptions,
            signing_secret: config
                .secrets
                .secrets
                .filter(|_| app.caller.may::<Manage>())
                .map(|own| own.newest().reveal()),
            max_retries: config.max_attempts,
            timeout_seconds: config.timeout_seconds,
            retry_on: config.retry_on,
            body_format: config.body_format,
            rate_limit_config: config.limits.rate,
            max_concurrency: config.limits.max_concurrency,
            ordered: config.limits.ordered,
            is_active: config.is_active,
            failure_count: row.get("failure_count"),
            last_failure_at: row.get("last_failure_at"),
            auto_disabled: auto_disabled_at.is_some(),
            auto_disabled_at,
            created_at: row.get("created_at"),
            updated_at: row.get("updated_at"),
        })
    }
}

const FIND: &str = "SELECT * FROM endpoints WHERE id = $1 AND app_id = $2 AND deleted_at IS NULL";

fn not_found() -> Error {
    Error::not_found("endpoint")
}

pub async fn list(app: &OpenApp, filter: &EndpointFilter, paging: &Paging) -> Result<Page<Endpoint>> {
    const MATCHING: &str = "SELECT * FROM endpoints WHERE app_id = $1 AND deleted_at IS NULL AND ($2 OR is_active)";
    Listing::new(MATCHING, &[&app.id, &filter.include_inactive.unwrap_or(false)])
        .page(&app.service.database, paging, |row| Endpoint::from_row(app, row))
        .await
}

pub async fn get(app: &OpenApp, id: EndpointId) -> Result<Endpoint> {
    let row = app.service.database.connection().await?.query_opt(FIND, &[&id, &app.id]).await?;
    Endpoint::from_row(app, &row.ok_or_else(not_found)?)
}

/// Of every endpoint that is not deleted.
pub async fn urls(app: &OpenApp) -> Result<BTreeMap<EndpointId, String>> {
    const URLS: &str = "SELECT id, url FROM endpoints WHERE app_id = $1 AND deleted_at IS NULL";
    let rows = app.service.database.connection().await?.query(URLS, &[&app.id]).await?;
    Ok(rows.iter().map(|row| (row.get("id"), row.get("url"))).collect())
}

/// Deleted or not, since a deleted endpoint keeps its history.
pub(super) async fn ever_belonged(app: &OpenApp, id: EndpointId) -> Result<bool> {
    const BELONGED: &str = "SELECT FROM endpoints WHERE id = $1 AND app_id = $2";
    Ok(app.service.database.connection().await?.query_opt(BELONGED, &[&id, &app.id]).await?.is_some())
}

/// For the one route that names an endpoint without its app.
pub async fn open_app_of(permit: &Permit<Manage>, id: EndpointId) -> Result<Access<Manage>> {
    const SLUG: &str = "
        SELECT slug FROM apps WHERE id = (SELECT app_id FROM endpoints WHERE id = $1) AND deleted_at IS NULL AND id = coalesce($2, id)";
    let row = permit.service.database.connection().await?.query_opt(SLUG, &[&id, &permit.caller.app]).await?;
    permit.open(row.ok_or_else(not_found)?.get("slug")).await
}

pub async fn create(app: &Access<Manage>, input: EndpointInput) -> Result<Endpoint> {
    const NEXT_NUMBER: &str = "
        UPDATE apps SET endpoints_made = endpoints_made + 1, config_version = config_version + 1 WHERE id = $1 RETURNING endpoints_made";
    const COUNT: &str = "SELECT count(*) FROM endpoints WHERE app_id = $1 AND deleted_at IS NULL";
    const INSERT: &str = "
        INSERT INTO endpoints (id, url, description, subscriptions, secrets, max_attempts, timeout_seconds, retry_on,
                               body_format, rate_limit, max_concurrency, ordered, is_active, app_id, number)
        VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15) RETURNING *";
    required("url", input.url.as_ref())?;
    required("subscriptions", input.subscriptions.as_ref())?;
    let surroundings = Surroundings::of(app).await?;
    let mut config = Config::new(surroundings.defaults);
    config.apply(input, &surroundings)?;

    let transaction = app.service.database.transaction().await?;
    let number: EndpointNumber = transaction.query_one(NEXT_NUMBER, &[&app.id]).await?.get(0);
    let most = app.service.settings.max_endpoints_per_app;
    if transaction.query_one(COUNT, &[&app.id]).await?.get::<_, i64>(0) >= most {
        return Err(Error::invalid(
            "endpoints",
            format!("the app has {most}, which is all that HOOKHAUL_MAX_ENDPOINTS_PER_APP allows"),
        ));
    }
    let row = write(app, &transaction, INSERT, (EndpointId::mint(), number), &config).await?;
    transaction.commit().await?;
    Endpoint::from_row(app, &row)
}

pub async fn update(app: &Access<Manage>, id: EndpointId, input: EndpointInput) -> Result<Endpoint> {
    let surroundings = Surroundings::of(app).await?;
    change(app, id, |config| config.apply(input, &surroundings)).await
}

/// Sends what was held, and starts the count of failures again.
pub async fn reactivate(app: &Access<Manage>, id: EndpointId) -> Result<Endpoint> {
    change(app, id, |config| {
        config.reactivate();
        Ok(())
    })
    .await
}

pub(super) async fn change_secrets(
    app: &Access<Manage>,
    id: EndpointId,
    edit: impl FnOnce(&mut EndpointSecrets) -> Result<()>,
) -> Result<Endpoint> {
    change(app, id, |config| edit(&mut config.secrets)).await
}

async fn change(app: &OpenApp, id: EndpointId, edit: impl FnOnce(&mut Config) -> Result<()>) -> Result<Endpoint> {
    const FORGET_FAILURES: &str =
        "UPDATE endpoints SET failure_count = 0, failing_since = NULL, auto_disabled_at = NULL WHERE id = $1";
    const UPDATE: &str = "
        UPDATE endpoints SET url = $2, description = $3, subscriptions = $4, secrets = $5, max_attempts = $6,
            timeout_seconds = $7, retry_on = $8, body_format = $9, rate_limit = $10, max_concurrency = $11,
            ordered = $12, is_active = $13, updated_at = now()
        WHERE id = $1 AND app_id = $14 AND number = $15 RETURNING *";
    let transaction = app.service.database.transaction().await?;
    let row =
        transaction.query_opt(&format!("{FIND} FOR NO KEY UPDATE"), &[&id, &app.id]).await?.ok_or_else(not_found)?;
    let mut config = Config::from_row(&app.service, &row)?;
    edit(&mut config)?;
    if config.reactivated {
        transaction.execute(FORGET_FAILURES, &[&id]).await?;
    }
    let row = write(app, &transaction, UPDATE, (id, row.get("number")), &config).await?;
    commit_change(app, transaction).await?;
    // The change may have freed what was held.
    app.service.tickets.send([Ticket::for_all(id)]);
    Endpoint::from_row(app, &row)
}

async fn write(
    app: &OpenApp,
    transaction: &Transaction,
    sql: &str,
    (id, number): (EndpointId, EndpointNumber),
    config: &Config,
) -> Result<Row> {
    let row = transaction
        .query_one(
            sql,
            &[
                &id,
                &config.url,
                &config.description,
                &Json(&config.subscriptions),
                &app.service.settings.sealer.seal(id, &config.secrets),
                &config.max_attempts,
                &config.timeout_seconds,
                &config.retry_on,
                &config.body_format,
                &config.limits.rate.map(Json),
                &config.limits.max_concurrency,
                &config.limits.ordered,
                &config.is_active,
                &app.id,
                &number,
            ],
        )
        .await?;
    Ok(row)
}

async fn commit_change(app: &OpenApp, transaction: Transaction) -> Result<()> {
    transaction.execute("UPDATE apps SET config_version = config_version + 1 WHERE id = $1", &[&app.id]).await?;
    Ok(transaction.commit().await?)
}

/// Keeps its history and forgets its secrets. The first page of its waiting deliveries ends here, and the
/// scheduler ends the rest.
pub async fn delete(app: &Access<Manage>, id: EndpointId) -> Result<()> {
    const DELETE: &str =
        "UPDATE endpoints SET deleted_at = now(), secrets = $3 WHERE id = $1 AND app_id = $2 AND deleted_at IS NULL";
    let no_secrets = app.service.settings.sealer.seal(id, &EndpointSecrets::default());
    let transaction = app.service.database.transaction().await?;
    if transaction.execute(DELETE, &[&id, &app.id, &no_secrets]).await? == 0 {
        return Err(not_found());
    }
    transitions::abandon_endpoint_work(&transaction, id, None, &Ending::endpoint_deleted()).await?;
    commit_change(app, transaction).await
}
