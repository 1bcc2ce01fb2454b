//! A map as rows of two inputs, `<row>_name` and `<row>_value`.

use std::collections::BTreeMap;

use hookhaul_shared::error::{Error, Result};

use crate::fields::Fields;

fn columns(row: &str) -> [String; 2] {
    [format!("{row}_name"), format!("{row}_value")]
}

pub fn fill(mut values: Fields, row: &str, map: &BTreeMap<String, String>) -> Fields {
    let [names, texts] = columns(row);
    for (name, text) in map {
        values.add(&names, name);
        values.add(&texts, text);
    }
    values
}

/// Sets `map` if its rows were changed. An error names `field`.
pub fn set(fields: &Fields, row: &str, field: &str, map: &mut BTreeMap<String, String>) -> Result<()> {
    let [names, texts] = columns(row);
    if fields.changed(&[field, &names, &texts]) {
        *map = read(fields, row, field)?;
    }
    Ok(())
}

pub fn read(fields: &Fields, row: &str, field: &str) -> Result<BTreeMap<String, String>> {
    let ([names, texts], mut map) = (columns(row), BTreeMap::new());
    for (name, text) in fields.rows(&names, &texts) {
        if map.insert(name.to_owned(), text.to_owned()).is_some() {
            return Err(Error::invalid(format!("{field}.{name}"), "is given twice"));
        }
    }
    Ok(map)
}
