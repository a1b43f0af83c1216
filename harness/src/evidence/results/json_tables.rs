//! The ways to write a table in JSON, other than as an array of objects.

use serde_json::{Map, Value};
use tabular::{Cell, Rows, Table};

use super::{MAX_COLUMNS, records};

/// A shorter list of plain values reads better where it is.
pub const LONG_LIST: usize = 50;
pub const HEADER_KEYS: [&str; 6] = [
    "columns",
    "cols",
    "headers",
    "header",
    "fields",
    "column_names",
];
const ROW_KEYS: [&str; 5] = ["rows", "data", "values", "results", "records"];
const KEY_COLUMN: &str = "key";
const VALUE_COLUMN: &str = "value";

/// Whether the items are all plain values, or all arrays of one usable length.
pub fn is_regular_list(items: &[Value]) -> bool {
    let first = items.first().and_then(width);
    items.iter().all(|item| width(item) == first)
        && first.is_none_or(|width| (1..=MAX_COLUMNS).contains(&width))
}

/// A regular list as a table. Plain values are one column, named by their key. Arrays are rows.
pub fn list(path: &str, mut items: Vec<Value>) -> Table {
    let columns = match items.first().and_then(width) {
        None => {
            let key = path.rsplit('.').next().unwrap_or_default();
            let name = if key.is_empty() { VALUE_COLUMN } else { key };
            vec![name.to_owned()]
        }
        // The first row is a header if it is all text, and some other row is not.
        Some(_) if is_all_text(&items[0]) && !items.iter().all(is_all_text) => {
            cells(items.remove(0)).iter().map(Cell::to_string).collect()
        }
        Some(width) => vec![String::new(); width],
    };
    Table {
        columns,
        rows: items.into_iter().map(cells).collect(),
        truncated: false,
    }
}

/// Takes `{"columns": [...], "rows": [[...]]}` out of the object, under any of its usual keys.
pub fn take_columns_and_rows(object: &mut Map<String, Value>) -> Option<Table> {
    let (header_key, header) = first_array(object, &HEADER_KEYS)?;
    let columns: Vec<String> = header.iter().map(column_name).collect::<Option<_>>()?;
    let (rows_key, rows) = ROW_KEYS
        .iter()
        .find_map(|key| Some((*key, rows_of(object.get(*key)?, columns.len())?)))?;
    if !(1..=MAX_COLUMNS).contains(&columns.len()) {
        return None;
    }
    // A header of objects says more than the names, so it stays for the model to read.
    if header.iter().all(Value::is_string) {
        object.shift_remove(header_key);
    }
    object.shift_remove(rows_key);
    Some(Table::new(columns, rows))
}

/// Whether the text begins as an array of arrays does.
pub fn starts_rows(text: &str) -> bool {
    text.strip_prefix('[')
        .is_some_and(|items| items.trim_start().starts_with('['))
}

/// The value as rows of this width. A large array of them is still text.
fn rows_of(value: &Value, columns: usize) -> Option<Rows> {
    match value {
        Value::Array(rows) if rows.iter().all(|row| width(row) == Some(columns)) => {
            Some(rows.iter().cloned().map(cells).collect())
        }
        Value::String(text) if starts_rows(text) => {
            Rows::from_json(text).filter(|rows| rows.width() == columns)
        }
        _ => None,
    }
}

/// Takes `{"north": {"orders": 1}, "south": {"orders": 2}}` as rows with a `key` column.
pub fn take_keyed_rows(object: &mut Map<String, Value>) -> Option<Table> {
    let first = object.values().next()?.as_object()?;
    if object.len() < 2 || first.is_empty() || first.contains_key(KEY_COLUMN) {
        return None;
    }
    let has_same_keys = |row: &Value| {
        row.as_object()
            .is_some_and(|row| row.keys().eq(first.keys()))
    };
    if !object.values().all(has_same_keys) {
        return None;
    }
    let table = records::table(object.iter().map(|(key, row)| with_key_column(key, row)))?;
    object.clear();
    Some(table)
}

/// Takes `{"2026-03-01": 4, "2026-03-02": 7}`, or any long object of numbers, as `key` and `value`.
pub fn take_series(object: &mut Map<String, Value>) -> Option<Table> {
    let starts_with_digit = |key: &String| key.starts_with(|c: char| c.is_ascii_digit());
    let is_dated = object.len() > 2 && object.keys().all(starts_with_digit);
    if !(is_dated || object.len() >= LONG_LIST) || !object.values().all(Value::is_number) {
        return None;
    }
    let rows = std::mem::take(object)
        .into_iter()
        .map(|(key, value)| vec![Cell::Text(key), value.into()]);
    Some(Table {
        columns: vec![KEY_COLUMN.into(), VALUE_COLUMN.into()],
        rows: rows.collect(),
        truncated: false,
    })
}

/// The first of these keys that holds an array, with that array.
fn first_array<'a>(
    object: &'a Map<String, Value>,
    keys: &[&'static str],
) -> Option<(&'static str, &'a Vec<Value>)> {
    keys.iter()
        .find_map(|key| Some((*key, object.get(*key)?.as_array()?)))
}

fn column_name(column: &Value) -> Option<String> {
    let name = column.as_str().or_else(|| column.get("name")?.as_str())?;
    Some(name.to_owned())
}

fn with_key_column(key: &str, row: &Value) -> Value {
    let mut keyed = Map::new();
    keyed.insert(KEY_COLUMN.to_owned(), key.into());
    for (name, value) in row.as_object().into_iter().flatten() {
        keyed.insert(name.clone(), value.clone());
    }
    keyed.into()
}

/// `None` if the row is no array.
fn width(row: &Value) -> Option<usize> {
    row.as_array().map(Vec::len)
}

fn is_all_text(row: &Value) -> bool {
    row.as_array()
        .is_some_and(|cells| cells.iter().all(Value::is_string))
}

fn cells(row: Value) -> Vec<Cell> {
    match row {
        Value::Array(values) => values.into_iter().map(Cell::from).collect(),
        value => vec![value.into()],
    }
}
