//! Every delivery passes through `work` and leaves a dead row there. Autovacuum comes by once a minute,
//! which at full speed is a million rows too late, so the table is vacuumed as soon as that pays.

use hookhaul_shared::context::Context;
use hookhaul_shared::sql;
use hookhaul_shared::store::Statement;
use tokio::time::{Instant, sleep};

use crate::chores::Progress;

/// A table that has grown large has room to spare, and takes too long for one of our statements.
const IS_WORTH_IT: Statement<bool> = sql!(bool => "
    SELECT pg_stat_get_dead_tuples('work'::regclass) > 10000 + pg_stat_get_live_tuples('work'::regclass)
       AND pg_relation_size('work') < 128 << 20");

pub async fn run(context: &Context) -> anyhow::Result<Progress> {
    let connection = context.database.connection().await?;
    if connection.query_one(IS_WORTH_IT, &[]).await? {
        let began = Instant::now();
        connection.script("VACUUM (SKIP_LOCKED, PROCESS_TOAST false) work").await?;
        drop(connection);
        // While an old snapshot is open it frees nothing, so it gets only a small share of the time.
        sleep(began.elapsed() * 20).await;
    }
    Ok(Progress::Done)
}
