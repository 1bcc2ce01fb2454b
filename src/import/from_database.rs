//! The database of Svix's open-source server. It is sent only `SELECT`s, none of them prepared and with nothing set on
//! the session, since it is usually behind a pooler that Svix shares.

use std::collections::{BTreeMap, HashMap};

use anyhow::Context;
use hookhaul_shared::model::{EventId, Metadata, Time};
use hookhaul_shared::store::DatabaseAddress;
use hookhaul_shared::svix::EventType;
use hookhaul_shared::svix::records::{AppRecord, EndpointRecord, MessageRecord, OldKey, Report};
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};

use super::keys::Keys;
use super::{Page, Source};
use crate::exit::Exit;

/// Of its migrations: the one that moved payloads to a table of their own, and the last that is known.
const OLDEST_VERSION: i64 = 20_231_010_170_520;
const NEWEST_VERSION: i64 = 20_250_909_214_223;
/// Its apps stand for the organizations that get operational webhooks.
const MANAGEMENT: &str = "org_00000000000SvixManagement00";
const APPS_AT_ONCE: usize = 200;

/// Columns that only some versions have are read through `to_jsonb`.
const EVENT_TYPES: &str = "
    SELECT json_build_object(
        'name', name, 'description', description, 'archived', deleted, 'deprecated', coalesce(to_jsonb(t) -> 'deprecated', 'false'),
        'schemas', CASE WHEN json_typeof(schemas::json) = 'object' THEN schemas::json ELSE '{}' END,
        'feature_flags', array_remove(ARRAY[feature_flag], NULL), 'created_at', created_at, 'updated_at', updated_at)::text
    FROM eventtype t WHERE org_id = $1 ORDER BY name";

const APPS: &str = "
    SELECT json_build_object(
        'id', id, 'uid', uid, 'name', name, 'is_deleted', deleted, 'throttle_rate', rate_limit, 'created_at', created_at, 'updated_at', updated_at,
        'metadata', coalesce((SELECT data FROM applicationmetadata WHERE id = application.id), '{}'))::text
    FROM application WHERE org_id = $1 AND";

const ENDPOINTS: &str = "
    SELECT (to_jsonb(e) - 'key' || jsonb_build_object('metadata', (SELECT data FROM endpointmetadata WHERE id = e.id)))::text, key
    FROM endpoint e WHERE app_id = ANY($1) AND NOT deleted ORDER BY id";

/// Up to 200, as far as 2 MiB go.
const MESSAGES: &str = "
    SELECT json_build_object(
        'id', id, 'uid', uid, 'event_type', event_type, 'expires_at', expiration,
        'channels', CASE WHEN jsonb_typeof(channels) = 'array' THEN channels ELSE '[]' END,
        'attempts', (SELECT coalesce(json_agg(json_build_object(
            'endpoint', endp_id, 'url', url, 'status_code', response_status_code, 'response', left(response, 4096), 'at', created_at,
            'duration_ms', coalesce(to_jsonb(a) -> 'response_duration_ms', '0'), 'manual', trigger_type = 1) ORDER BY id), '[]')
            FROM messageattempt a WHERE msg_id = sized.id))::text,
        CASE WHEN expiration > now() THEN coalesce((SELECT payload FROM messagecontent WHERE id = sized.id), convert_to(payload::text, 'UTF8')) END
    FROM (SELECT *, sum(bytes) OVER (ORDER BY id DESC) - bytes AS bytes_before FROM (
        SELECT m.*, coalesce((SELECT length(payload) FROM messagecontent WHERE id = m.id), length(payload::text), 0)
            + (SELECT coalesce(sum(200 + least(octet_length(response), 4096)), 0) FROM messageattempt WHERE msg_id = m.id) AS bytes
        FROM message m WHERE app_id = $1 AND id >= $2 AND id < $3 ORDER BY id DESC LIMIT 200) AS next) AS sized
    WHERE bytes_before < 2 << 20 ORDER BY id DESC";

pub struct SvixDatabase {
    client: Client,
    keys: Keys,
    org: String,
}

#[derive(Deserialize)]
struct StoredEndpoint {
    id: String,
    app_id: String,
    uid: Option<String>,
    url: String,
    description: String,
    disabled: bool,
    event_types_ids: Option<Vec<String>>,
    channels: Option<Vec<String>>,
    metadata: Option<Metadata>,
    rate_limit: Option<i64>,
    version: i64,
    headers: Option<BTreeMap<String, Option<String>>>,
    old_keys: Option<Vec<StoredOldKey>>,
    created_at: Time,
    updated_at: Time,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredOldKey {
    signing_key: String,
    expiration: Time,
}

/// The error leaves the row out, since it may hold a secret.
fn read<T: DeserializeOwned>(what: &str, row: &Row) -> anyhow::Result<T> {
    let unknown =
        |_| Exit::BadInput.because(format!("{what} in Svix's database is not of a form that this release knows"));
    serde_json::from_str(row.try_get(0)?).map_err(unknown)
}

impl SvixDatabase {
    /// Checks the schema's version and the main secret.
    pub async fn open(url: &str, main_secret: Option<String>, org: Option<String>) -> anyhow::Result<Self> {
        let address: DatabaseAddress =
            url.trim().parse().map_err(|error| Exit::BadInput.because(format!("--from-database-url: {error:#}")))?;
        let client = address.connect_plainly().await.map_err(|error| Exit::Unavailable.because(error))?;
        let mut source = Self { client, keys: Keys::new(main_secret.as_deref()), org: String::new() };
        source.check_version().await?;
        source.org = source.choose_org(org).await?;
        source.check_main_secret(main_secret.is_some()).await?;
        Ok(source)
    }

    async fn query(&self, sql: &str, texts: &[&str]) -> anyhow::Result<Vec<Row>> {
        let parameters: Vec<(&(dyn ToSql + Sync), Type)> = texts.iter().map(|text| (text as _, Type::TEXT)).collect();
        self.client.query_typed(sql, &parameters).await.context("cannot read Svix's database")
    }

    async fn check_version(&self) -> anyhow::Result<()> {
        if self
            .query(
                "SELECT WHERE to_regclass('_sqlx_migrations') IS NOT NULL AND to_regclass('application') IS NOT NULL",
                &[],
            )
            .await?
            .is_empty()
        {
            return Err(Exit::BadInput
                .because("that is not a database of Svix's: it lacks `application` or `_sqlx_migrations`"));
        }
        let rows = self.query("SELECT coalesce(max(version), 0) FROM _sqlx_migrations", &[]).await?;
        let cure = match rows.first().map_or(Ok(0), |row| row.try_get(0))? {
            OLDEST_VERSION..=NEWEST_VERSION => return Ok(()),
            version @ ..OLDEST_VERSION => format!("{version}; upgrade Svix"),
            version => format!("{version}; upgrade Hookhaul"),
        };
        let known = format!("this release reads versions {OLDEST_VERSION} to {NEWEST_VERSION} of Svix's schema");
        Err(Exit::BadInput.because(format!("{known}, and that database is at {cure}, or use --from-url")))
    }

    async fn choose_org(&self, wanted: Option<String>) -> anyhow::Result<String> {
        const ORGS: &str = "
            SELECT org_id::text FROM (SELECT org_id FROM application UNION SELECT org_id FROM eventtype) AS orgs WHERE org_id <> $1 ORDER BY 1";
        let orgs = self
            .query(ORGS, &[MANAGEMENT])
            .await?
            .iter()
            .map(|row| row.try_get(0))
            .collect::<Result<Vec<String>, _>>()?;
        match wanted {
            Some(org) if orgs.contains(&org) => Ok(org),
            None if orgs.len() <= 1 => Ok(orgs.concat()),
            _ => Err(Exit::BadInput
                .because(format!("name one of the database's organizations with --org: {}", orgs.join(", ")))),
        }
    }

    /// It is wrong if there are encrypted keys and it opens none of the newest.
    async fn check_main_secret(&self, is_given: bool) -> anyhow::Result<()> {
        const ENCRYPTED: &str = "
            SELECT key FROM endpoint WHERE NOT deleted AND app_id IN (SELECT id FROM application WHERE org_id = $1 AND NOT deleted)
               AND CASE WHEN length(key) > 24 THEN get_byte(key, 0) >= 128 END ORDER BY updated_at DESC LIMIT 1000";
        let rows = self.query(ENCRYPTED, &[&self.org]).await?;
        if rows.is_empty() || rows.iter().any(|row| row.try_get(0).is_ok_and(|key| self.keys.read(key).is_some())) {
            return Ok(());
        }
        let problem = if is_given {
            "the main secret is wrong: it opens none of the endpoints' keys"
        } else {
            "the endpoints' keys are encrypted; give the main secret with --main-secret"
        };
        Err(Exit::BadInput.because(format!("{problem}. Nothing was written")))
    }

    async fn with_endpoints(&self, rows: Vec<Row>) -> anyhow::Result<Vec<AppRecord>> {
        let mut apps = rows.iter().map(|row| read("an app", row)).collect::<anyhow::Result<Vec<AppRecord>>>()?;
        let ids: Vec<&str> = apps.iter().filter(|app| !app.is_deleted).map(|app| &app.id[..]).collect();
        let mut by_app = HashMap::<String, Vec<EndpointRecord>>::new();
        for row in self
            .client
            .query_typed(ENDPOINTS, &[(&ids, Type::TEXT_ARRAY)])
            .await
            .context("cannot read Svix's database")?
        {
            let stored: StoredEndpoint = read("an endpoint", &row)?;
            by_app.entry(stored.app_id.clone()).or_default().push(self.endpoint(stored, row.try_get(1)?));
        }
        apps.iter_mut().for_each(|app| app.endpoints = by_app.remove(&app.id).unwrap_or_default());
        Ok(apps)
    }

    fn endpoint(&self, stored: StoredEndpoint, key: &[u8]) -> EndpointRecord {
        let live = stored.old_keys.into_iter().flatten().filter(|old| old.expiration > chrono::Utc::now());
        let old_keys: Option<Vec<OldKey>> = live
            .rev()
            .map(|old| Some(OldKey { key: self.keys.read_old(&old.signing_key)?, expires_at: old.expiration }))
            .collect();
        EndpointRecord {
            id: stored.id,
            uid: stored.uid,
            url: stored.url,
            description: stored.description,
            disabled: stored.disabled,
            event_types: stored.event_types_ids,
            channels: stored.channels.unwrap_or_default(),
            metadata: stored.metadata.unwrap_or_default(),
            throttle_rate: stored.rate_limit,
            version: u16::try_from(stored.version).ok().filter(|version| *version > 1),
            headers: stored.headers.unwrap_or_default(),
            key: self.keys.read(key).filter(|_| old_keys.is_some()),
            old_keys,
            transformation: None,
            created_at: stored.created_at,
            updated_at: stored.updated_at,
        }
    }
}

impl Source for SvixDatabase {
    async fn event_types(&self) -> anyhow::Result<Vec<EventType>> {
        self.query(EVENT_TYPES, &[&self.org]).await?.iter().map(|row| read("an event type", row)).collect()
    }

    async fn apps(&self, after: Option<String>, report: &Mutex<Report>) -> anyhow::Result<Page<AppRecord>> {
        let page = format!("{APPS} id > $2 ORDER BY id LIMIT {APPS_AT_ONCE}");
        let apps = self.with_endpoints(self.query(&page, &[&self.org, &after.unwrap_or_default()]).await?).await?;
        let is_paced =
            |app: &&AppRecord| app.throttle_rate.is_some() || app.endpoints.iter().any(|it| it.throttle_rate.is_some());
        for app in apps.iter().filter(|app| !app.is_deleted).filter(is_paced) {
            report.lock().note(
                format!("app {}", app.id),
                "Svix's open-source server ignored its throttle rates, and here they hold",
            );
        }
        let next = apps.last().filter(|_| apps.len() == APPS_AT_ONCE).map(|last| last.id.clone());
        Ok((apps, next))
    }

    async fn operational_app(&self) -> anyhow::Result<Option<AppRecord>> {
        let found = self.query(&format!("{APPS} uid = $2 AND NOT deleted"), &[MANAGEMENT, &self.org]).await?;
        Ok(self.with_endpoints(found).await?.pop().map(|app| AppRecord { is_operational: true, ..app }))
    }

    async fn messages(&self, app: &str, since: Time, before: Option<String>) -> anyhow::Result<Page<MessageRecord>> {
        let (first, before) = (EventId::first_at(since).for_svix(), before.unwrap_or_else(|| "~".to_owned()));
        let mut messages = Vec::new();
        for row in self.query(MESSAGES, &[app, &first, &before]).await? {
            let payload = row.try_get::<_, Option<&[u8]>>(1)?.map(|bytes| String::from_utf8_lossy(bytes).into_owned());
            messages.push(MessageRecord { payload, ..read("a message", &row)? });
        }
        let next = messages.last().map(|last| last.id.clone());
        Ok((messages, next))
    }
}
