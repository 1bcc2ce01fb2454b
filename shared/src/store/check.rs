//! Prepares every statement of the program, and holds its columns against the type that reads them.

use super::address::DatabaseAddress;
use super::connect::connect;
use super::failure::{Result, StoreError};
use super::statement::Registered;

pub struct Checked {
    pub statements: usize,
    /// Each names the statement's file and line.
    pub problems: Vec<String>,
}

pub async fn check_statements(address: &DatabaseAddress) -> Result<Checked> {
    let (client, mut checked) = (connect(address).await?, Checked { statements: 0, problems: Vec::new() });
    for Registered { text, file, line, misfits } in inventory::iter::<Registered> {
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
