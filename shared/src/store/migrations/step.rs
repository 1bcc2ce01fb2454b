//! One step of a migration. Whenever it is killed, it has either happened or can be run again.

use std::time::Duration;

use tokio::time::sleep;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Error, SimpleQueryMessage};

/// Everything else queues behind a statement that waits for a lock, so it does not wait for long.
const BRIEFLY: &str = "SET LOCAL lock_timeout = '25ms'";
/// Autovacuum can hold a large table for hours, and gives way only to one who has waited a second. This waits, for a
/// lock that holds up no reader or writer.
const OUST_VACUUM: &str = "
    SET LOCAL lock_timeout = '3s';
    DO $$ DECLARE held regclass; BEGIN
        FOR held IN SELECT relation FROM pg_locks JOIN pg_class ON pg_class.oid = relation
                    WHERE mode = 'ShareUpdateExclusiveLock' AND relkind = 'r' AND relnamespace = current_schema()::regnamespace
                      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
                      AND pg_has_role(relowner, 'USAGE') LOOP
            EXECUTE format('LOCK ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', held);
        END LOOP;
    END $$";
const PAUSE: Duration = Duration::from_millis(200);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Transaction,
    /// One statement that takes a page of rows.
    Repeated,
    /// Statements that block nobody, such as `CREATE INDEX CONCURRENTLY`. The first undoes a half-done run.
    Outside,
}

pub struct Step {
    /// What it is recorded under.
    pub name: String,
    kind: Kind,
    sql: &'static str,
}

/// The steps of a file, each of which starts with a line such as `-- step: its name`.
pub fn steps(file: &str, text: &'static str) -> Vec<Step> {
    let steps = text.split("\n-- step").skip(1).map(|step| {
        let (title, sql) = step.split_once('\n').expect("a step has statements");
        let (kind, name) = match title.split_once(": ") {
            Some(("", name)) => (Kind::Transaction, name),
            Some((", until it changes no row", name)) => (Kind::Repeated, name),
            Some((", outside a transaction", name)) => (Kind::Outside, name),
            _ => panic!("`{title}` in {file} is no kind of step"),
        };
        Step { name: format!("{file}: {name}"), kind, sql }
    });
    steps.collect()
}

pub fn recording(name: &str) -> String {
    format!("INSERT INTO migration_steps (name) VALUES ('{}')", name.replace('\'', "''"))
}

impl Step {
    pub async fn run(&self, client: &Client) -> Result<(), Error> {
        match self.kind {
            Kind::Transaction => return self.commit(client, &(recording(&self.name) + ";" + self.sql)).await.map(drop),
            Kind::Repeated => while self.commit(client, self.sql).await? > 0 {},
            Kind::Outside => {
                for statement in self.sql.split(";\n") {
                    client.batch_execute(statement).await?;
                }
            }
        }
        client.batch_execute(&recording(&self.name)).await
    }

    /// Returns how many rows changed. It is all one message, so no lock is held across a round trip.
    async fn commit(&self, client: &Client, sql: &str) -> Result<u64, Error> {
        let mut tries = 0;
        loop {
            let first = if tries % 5 == 4 { OUST_VACUUM } else { "" };
            let error = match client.simple_query(&format!("BEGIN; {first}; {BRIEFLY}; {sql}\n; COMMIT")).await {
                Ok(messages) => return Ok(messages.iter().map(rows_changed).sum()),
                Err(error) if lost_a_race(&error) => error,
                Err(error) => return Err(error),
            };
            client.batch_execute("ROLLBACK").await?;
            tries += 1;
            if tries % 50 == 5 {
                let cause = error.as_db_error().map(|error| error.message());
                tracing::warn!(step = self.name, cause, "a migration is waiting for a lock that another session holds");
            }
            sleep(PAUSE).await;
        }
    }
}

fn rows_changed(message: &SimpleQueryMessage) -> u64 {
    if let SimpleQueryMessage::CommandComplete(rows) = message { *rows } else { 0 }
}

fn lost_a_race(error: &Error) -> bool {
    let races = [SqlState::LOCK_NOT_AVAILABLE, SqlState::T_R_DEADLOCK_DETECTED];
    error.code().is_some_and(|code| races.contains(code))
}
