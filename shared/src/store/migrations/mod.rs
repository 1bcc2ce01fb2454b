//! Brings the schema up to this release, in two halves. The first only adds, so the release before keeps
//! serving beside it. The second is run on request, once that release is gone.

mod step;

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, ensure};
use tokio::time::sleep;
use tokio_postgres::Client;

use self::step::{Step, recording, steps};
use super::address::DatabaseAddress;
use super::connect::{connect, given_application_name};
use super::format::{FORMAT, check_servable};

const FORMAT_1: &str = include_str!("../../../migrations/V1__schema.sql");
const EXPAND: &[(&str, &str)] = &[
    ("V2__expand", include_str!("../../../migrations/V2__expand.sql")),
    ("V2__history", include_str!("../../../migrations/V2__history.sql")),
    ("V2__endpoints", include_str!("../../../migrations/V2__endpoints.sql")),
    ("V2__limits", include_str!("../../../migrations/V2__limits.sql")),
    ("V2__access", include_str!("../../../migrations/V2__access.sql")),
    ("V2__platform", include_str!("../../../migrations/V2__platform.sql")),
    ("V2__svix", include_str!("../../../migrations/V2__svix.sql")),
    ("V2__portal", include_str!("../../../migrations/V2__portal.sql")),
];
const FINISH: &str = include_str!("../../../migrations/V2__finish.sql");

/// Once this is recorded, whoever migrates next completes the second half.
const FINISHING: &str = "V2__finish";

/// Any number of processes may try at once.
pub async fn migrate(address: &DatabaseAddress) -> anyhow::Result<()> {
    let client = connect(address).await?;
    // A session's lock does not survive a transaction pooler, so none is taken when there is nothing to do.
    if !steps_due(&client).await?.is_empty() {
        lock(&client).await?;
        run_steps(&client).await.context("cannot migrate the database")?;
    }
    Ok(())
}

/// After this there is no way back to the release before.
pub async fn finish(address: &DatabaseAddress) -> anyhow::Result<()> {
    migrate(address).await?;
    let client = connect(address).await?;
    lock(&client).await?;
    if !recorded(&client).await?.contains(FINISHING) {
        let old = sessions_of_format_1(&client, address).await?;
        ensure!(
            old.is_empty(),
            "processes of the release before are still connected, from {}; stop them, and run this again",
            old.join(", ")
        );
        client.batch_execute(&recording(FINISHING)).await?;
    }
    run_steps(&client).await.context("cannot finish the migration")
}

/// It ends with the connection. Waiting for it in the server would hold a snapshot, which the holder's
/// `CREATE INDEX CONCURRENTLY` would wait for in turn.
async fn lock(client: &Client) -> anyhow::Result<()> {
    const TRY: &str = "SELECT pg_try_advisory_lock(hashtext('hookhaul migrations'))";
    while !client.query_typed_one(TRY, &[]).await?.try_get(0)? {
        sleep(Duration::from_millis(50)).await;
    }
    Ok(client.batch_execute("SET statement_timeout = 0").await?)
}

async fn run_steps(client: &Client) -> anyhow::Result<()> {
    const STEPS: &str = "CREATE TABLE IF NOT EXISTS migration_steps (name text PRIMARY KEY, done_at timestamptz NOT NULL DEFAULT now())";
    client.batch_execute(STEPS).await?;
    if !exists(client, "installation").await? {
        client.batch_execute(&format!("BEGIN; {FORMAT_1}; {}; COMMIT", recording(FINISHING))).await?;
    }
    for step in steps_due(client).await? {
        step.run(client).await.with_context(|| step.name.clone())?;
        tracing::info!(step = step.name, "migrated");
    }
    Ok(client.batch_execute("SELECT pg_advisory_unlock_all()").await?)
}

async fn steps_due(client: &Client) -> anyhow::Result<Vec<Step>> {
    const STORED_FORMAT: &str = "SELECT coalesce((to_jsonb(installation) -> 'format')::integer, 1) FROM installation";
    if exists(client, "installation").await? {
        check_servable(client.query_typed_one(STORED_FORMAT, &[]).await?.try_get(0)?)?;
    }
    let recorded = recorded(client).await?;
    let mut due: Vec<Step> = EXPAND.iter().flat_map(|(file, text)| steps(file, text)).collect();
    if recorded.contains(FINISHING) {
        due.extend(steps(FINISHING, FINISH));
    }
    due.retain(|step| !recorded.contains(&step.name));
    Ok(due)
}

async fn recorded(client: &Client) -> anyhow::Result<HashSet<String>> {
    if !exists(client, "migration_steps").await? {
        return Ok(HashSet::new());
    }
    let rows = client.query_typed("SELECT name FROM migration_steps", &[]).await?;
    Ok(rows.iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?)
}

async fn exists(client: &Client, table: &str) -> anyhow::Result<bool> {
    Ok(client.query_typed_one(&format!("SELECT to_regclass('{table}') IS NOT NULL"), &[]).await?.try_get(0)?)
}

/// Ours name their format. Those of format 1 have the plain name, and under any name send a bare `SELECT` twice a second.
async fn sessions_of_format_1(client: &Client, address: &DatabaseAddress) -> anyhow::Result<Vec<String>> {
    const SESSIONS: &str = "
        SELECT format('%s (sessions %s)', coalesce(host(client_addr), 'an unknown address'), string_agg(pid::text, ' '))
        FROM pg_stat_activity
        WHERE datname = current_database() AND application_name NOT LIKE '%(format ' || $2::integer || ')'
          AND (application_name IN ('hookhaul', $1) OR query = 'SELECT')
        GROUP BY client_addr";
    let rows = client.query(SESSIONS, &[&given_application_name(address), &FORMAT]).await?;
    Ok(rows.iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_step_has_a_name_of_its_own() {
        for file in EXPAND.iter().map(|(_, text)| *text).chain([FINISH]) {
            let names: HashSet<String> = steps("", file).into_iter().map(|step| step.name).collect();
            assert_eq!(names.len(), file.matches("-- step").count());
        }
    }
}
