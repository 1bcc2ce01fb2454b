//! Configuration as code: a file of catalogs, apps and endpoints, which `export config` writes and `apply` makes true.
//!
//! The file holds the API's own fields. Their names and types come from the server's OpenAPI document, and their rules
//! from its plan, so a new option of an app or an endpoint needs nothing here.

pub mod apply;
pub mod export;
mod file;
mod node;
mod plan;
mod refusal;
mod shapes;
mod variables;

const CATALOGS: &str = "/webhooks/event-catalogs";
const APPS: &str = "/webhooks/apps";

async fn list_all(client: &crate::client::Client, path: &str) -> anyhow::Result<Vec<serde_json::Value>> {
    let mut all = client.list(path, &[("include_inactive", Some("true".to_owned()))], usize::MAX).await?.data;
    all.reverse();
    Ok(all)
}
