//! Prepares every statement of the program, and holds its columns against the type that reads them.

use super::address::DatabaseAddress;
use super::connect::connect;
use super::failure::{Result, StoreError};
use super::statement::Registered;

/// Starts a statement that is run only on a database whose migration is finished.
pub(super) const ONCE_FINISHED: &str = "/* format 2 */";
const IS_FINISHED: &str = "SELECT format >= 2 FROM installation";

pub struct Checked {
    pub statements: usize,
    /// Each names the statement's file and line.
    pub problems: Vec<String>,
}

pub async fn check_statements(address: &DatabaseAddress) -> Result<Checked> {
    let (client, mut checked) = (connect(address).await?, Checked { statements: 0, problems: Vec::new() });
    let is_finished: bool = client.query_typed_one(IS_FINISHED, &[]).await?.try_get(0)?;
    for Registered { text, file, line, misfits } in inventory::iter::<Registered> {
        if text.starts_with(ONCE_FINISHED) && !is_finished {
            continue;
        }
        let problems = match client.prepare(text).await.map_err(StoreError::from) {
            Ok(prepared) => misfits(prepared.columns()),
            Err(StoreError::Refused { message, .. }) => vec![message],
            Err(outage) => return Err(outage),
        };
        checked.statements += 1;
        checked.problems.extend(problems.into_iter().map(|problem| format!("{file}:{line}: {problem}")));
    }
    checked.problems.sort();
    Ok(checked)
}
