//! A result as JSON.

use jiff::Timestamp;
use serde_json::{Map, Value};
use tabular::{Cell, Row};

use crate::found::FoundRows;

/// Each row is an object if `as_objects`, and otherwise a list in the order of `columns`.
pub(super) fn to_json(output: FoundRows, as_objects: bool) -> Value {
    let table = output.table;
    let mut json = Map::new();
    if as_objects {
        let names = tabular::unique_names(&table.columns);
        let objects = table.rows.iter().map(|row| row_object(&names, row));
        json.insert("rows".into(), objects.collect());
    } else {
        json.insert("columns".into(), table.columns.into());
        json.insert("rows".into(), serde_json::json!(table.rows));
    }
    json.insert("truncated".into(), table.truncated.into());
    if let Some(age) = output.age {
        let seconds = Timestamp::now().duration_since(age.as_of).as_secs().max(0);
        json.insert("as_of".into(), format!("{:.0}", age.as_of).into());
        json.insert("age_seconds".into(), seconds.into());
        if age.refresh_failed {
            json.insert("refresh_failed".into(), true.into());
        }
    }
    if !output.notes.is_empty() {
        json.insert("note".into(), output.notes.join(" ").into());
    }
    if !output.nearest_values.is_empty() {
        json.insert(
            "nearest_values".into(),
            serde_json::json!(output.nearest_values),
        );
    }
    json.into()
}

/// Nulls are left out.
fn row_object(names: &[String], row: Row) -> Value {
    let mut object = Map::new();
    for (name, cell) in names.iter().zip(row.cells().map(Cell::from)) {
        if cell != Cell::Null {
            object.insert(name.clone(), cell.into());
        }
    }
    object.into()
}
