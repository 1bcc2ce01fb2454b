//! Clears up after what was deleted, a page at a time: an endpoint's waiting deliveries, and all of an app.

use hookhaul_shared::context::Context;
use hookhaul_shared::model::{AppId, Ending, EndpointId};
use hookhaul_shared::store::{self, Database, transitions};

use crate::chores::Progress;
use crate::sweep::ENDPOINTS_WITH_WORK;

pub async fn run(context: &Context) -> anyhow::Result<Progress> {
    let ended = end_work_of_deleted_endpoints(&context.database).await?;
    let removed = remove_deleted_app(&context.database).await?;
    Ok(Progress::more_if(ended > 0 || removed > 0))
}

async fn end_work_of_deleted_endpoints(database: &Database) -> store::Result<usize> {
    let sql = format!(
        "{ENDPOINTS_WITH_WORK} SELECT endpoint FROM busy WHERE (SELECT deleted_at IS NOT NULL FROM endpoints WHERE id = endpoint)"
    );
    let endpoints = database.connection().await?.query(&sql, &[]).await?;
    let mut ended = 0;
    for row in endpoints {
        let endpoint: EndpointId = row.get(0);
        let transaction = database.transaction().await?;
        ended += transitions::abandon_endpoint_work(&transaction, endpoint, None, &Ending::endpoint_deleted()).await?;
        transaction.commit().await?;
    }
    Ok(ended)
}

/// The app's own row goes last, and not before an attempt or a commit that was under way has ended.
async fn remove_deleted_app(database: &Database) -> store::Result<u64> {
    const DELETED: &str = "SELECT id, deleted_at < now() - interval '90 seconds' AS quiet FROM apps
                           WHERE deleted_at IS NOT NULL ORDER BY deleted_at LIMIT 100";
    let connection = database.connection().await?;
    let mut removed = 0;
    for row in connection.query(DELETED, &[]).await? {
        let app: AppId = row.get("id");
        let history = transitions::remove_page_of_app(&connection, app).await?;
        if history == 0 && row.get("quiet") {
            removed += connection.execute("DELETE FROM apps WHERE id = $1", &[&app]).await?;
        }
        removed += history;
    }
    Ok(removed)
}
