//! Clears up after what was deleted, a page at a time: an endpoint's waiting deliveries, and all of an app.

use hookhaul_shared::context::Context;
use hookhaul_shared::model::{AppId, Ending, EndpointId};
use hookhaul_shared::store::{self, Database, Statement, transitions};
use hookhaul_shared::{row, sql};

use crate::chores::Progress;

pub async fn run(context: &Context) -> anyhow::Result<Progress> {
    let ended = end_work_of_deleted_endpoints(&context.database).await?;
    let removed = remove_deleted_app(&context.database).await?;
    Ok(Progress::more_if(ended > 0 || removed > 0))
}

async fn end_work_of_deleted_endpoints(database: &Database) -> store::Result<usize> {
    let with_work = sql!(EndpointId => "
        SELECT id FROM endpoints e
        WHERE deleted_at IS NOT NULL AND (SELECT endpoint_id FROM work WHERE endpoint_id = e.id LIMIT 1) IS NOT NULL");
    let mut ended = 0;
    for endpoint in database.query(with_work, &[]).await? {
        let transaction = database.transaction().await?;
        ended += transitions::abandon_endpoint_work(&transaction, endpoint, None, &Ending::endpoint_deleted()).await?;
        transaction.commit().await?;
    }
    Ok(ended)
}

row! {
    struct Deleted {
        id: AppId,
        quiet: bool,
    }
}

/// The app's own row goes last, and not before an attempt or a commit that was under way has ended.
async fn remove_deleted_app(database: &Database) -> store::Result<u64> {
    const DELETED: Statement<Deleted> = sql!(Deleted => "SELECT id, deleted_at < now() - interval '90 seconds' AS quiet FROM apps
                           WHERE deleted_at IS NOT NULL ORDER BY deleted_at LIMIT 100");
    let connection = database.connection().await?;
    let mut removed = 0;
    for Deleted { id: app, quiet } in connection.query(DELETED, &[]).await? {
        let history = transitions::remove_page_of_app(&connection, app).await?;
        if history == 0 && quiet {
            removed += connection.execute(sql!("DELETE FROM apps WHERE id = $1"), &[&app]).await?;
        }
        removed += history;
    }
    Ok(removed)
}
