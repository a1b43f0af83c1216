//! Finds the rows in a result: JSON arrays, columns-and-rows, CSV and Markdown tables.

use serde_json::{Map, Value};
use tabular::{Cell, Table};

use super::{json, records, sheets};
use crate::evidence::ToolResult;

pub const MAX_COLUMNS: usize = 500;
pub const MAX_TABLES: usize = 12;
/// Objects under a longer path of keys stay JSON.
pub const MAX_PATH_BYTES: usize = 200;
/// A shorter list of plain values reads better where it is.
const LONG_LIST: usize = 50;
pub const HEADER_KEYS: [&str; 6] = [
    "columns",
    "cols",
    "headers",
    "header",
    "fields",
    "column_names",
];
const PARENT: &str = "parent_rowid";

/// A result, taken apart with nothing lost.
#[derive(Default)]
pub struct Content {
    pub prose: String,
    /// The JSON that is left when the tables are taken out.
    pub rest: Vec<Value>,
    /// The main table is first.
    pub tables: Vec<Rows>,
}

pub struct Rows {
    /// The keys that led to the rows, joined by dots.
    pub path: String,
    pub table: Table,
    /// The values also stand in `rest` or in another table, where the model reads them.
    pub copy: bool,
}

impl Rows {
    /// The result is one object, which stands as a table only so that it can be joined.
    pub fn is_record(&self) -> bool {
        self.copy && self.path.is_empty() && self.table.rows.len() == 1
    }
}

impl Content {
    pub fn of(result: ToolResult) -> Self {
        let (prose, values) = json::of(result);
        let mut content = Self::default();
        values.into_iter().for_each(|value| content.add_json(value));
        content.add_text("", &prose);
        content.finish()
    }

    pub fn of_table(table: Table) -> Self {
        Self {
            tables: vec![Rows {
                path: String::new(),
                table,
                copy: false,
            }],
            ..Self::default()
        }
    }

    fn add_json(&mut self, mut value: Value) {
        let known = self.tables.len();
        if let Some(text) = value.as_str().filter(|text| !records::begin(text)) {
            return self.add_text("", text);
        }
        if self.take_tables("", &mut value) {
            return;
        }
        if self.tables.len() == known && known < MAX_TABLES {
            let table = records::table([&value]);
            self.tables.extend(table.map(|table| Rows {
                path: String::new(),
                table,
                copy: true,
            }));
        }
        self.rest.push(value);
    }

    fn add_text(&mut self, path: &str, text: &str) {
        let (prose, tables) = sheets::split(text);
        self.prose += prose.trim();
        self.tables.extend(tables.into_iter().map(|table| Rows {
            path: path.to_owned(),
            table,
            copy: false,
        }));
    }

    /// Moves the tables out of `value`. Returns whether nothing else was in it.
    fn take_tables(&mut self, path: &str, value: &mut Value) -> bool {
        if self.tables.len() >= MAX_TABLES || path.len() > MAX_PATH_BYTES {
            return false;
        }
        let mut keep = |table, copy| {
            self.tables.push(Rows {
                path: path.to_owned(),
                table,
                copy,
            })
        };
        match value {
            Value::Array(items) if !items.is_empty() && !items.iter().any(Value::is_object) => {
                let copy = items.len() < LONG_LIST;
                let items = if copy {
                    items.clone()
                } else {
                    std::mem::take(items)
                };
                match list(path, items) {
                    Ok(table) => keep(table, copy),
                    Err(items) => *value = Value::Array(items),
                }
                value.as_array().is_some_and(Vec::is_empty)
            }
            Value::Array(items) => records::table(&*items)
                .map(|table| keep(table, false))
                .is_some(),
            Value::Object(object) if !object.is_empty() => {
                if let Some(table) = columns_and_rows(object)
                    .or_else(|| keyed(object))
                    .or_else(|| series(object))
                {
                    keep(table, false);
                }
                let join = |key: &str| {
                    if path.is_empty() {
                        key.to_owned()
                    } else {
                        format!("{path}.{key}")
                    }
                };
                object
                    .retain(|key, inner| inner.is_number() || !self.take_tables(&join(key), inner));
                object.is_empty()
            }
            // A large array, or one that the server wrapped in a string.
            Value::String(text) if records::begin(text) => match records::table_of_text(text) {
                Some(table) => {
                    keep(table, false);
                    true
                }
                None => {
                    let _ = serde_json::from_str(text).map(|parsed| *value = parsed);
                    false
                }
            },
            Value::String(text) if text.contains('\n') => {
                let (prose, tables) = sheets::split(text);
                if !tables.is_empty() {
                    tables.into_iter().for_each(|table| keep(table, false));
                    *text = prose;
                }
                text.is_empty()
            }
            _ => false,
        }
    }

    fn finish(mut self) -> Self {
        let weight = |rows: &Rows| (!rows.copy, rows.table.rows.len());
        if let Some(main) = (0..self.tables.len())
            .rev()
            .max_by_key(|at| weight(&self.tables[*at]))
        {
            self.tables[..=main].rotate_right(1);
        }
        let nested: Vec<_> = self
            .tables
            .iter()
            .filter(|rows| !rows.copy)
            .flat_map(children)
            .collect();
        self.tables.extend(nested.into_iter().take(MAX_TABLES));
        for rows in &mut self.tables {
            rows.table.columns = tabular::unique_names(&rows.table.columns);
        }
        self
    }
}

/// Plain values as one column, or arrays of one length as rows, under a header if the first is one.
fn list(path: &str, mut items: Vec<Value>) -> Result<Table, Vec<Value>> {
    let width = |item: &Value| item.as_array().map(Vec::len);
    let first = items.first().and_then(width);
    if items.iter().any(|item| width(item) != first)
        || first.is_some_and(|n| n == 0 || n > MAX_COLUMNS)
    {
        return Err(items);
    }
    let is_text = |item: &Value| {
        item.as_array()
            .is_some_and(|cells| cells.iter().all(Value::is_string))
    };
    let columns = match first {
        None => vec![
            path.rsplit('.')
                .next()
                .filter(|key| !key.is_empty())
                .unwrap_or("value")
                .to_owned(),
        ],
        Some(_) if is_text(&items[0]) && !items.iter().all(is_text) => {
            cells(items.remove(0)).iter().map(Cell::to_string).collect()
        }
        Some(width) => vec![String::new(); width],
    };
    Ok(Table {
        columns,
        rows: items.into_iter().map(cells).collect(),
        truncated: false,
    })
}

fn cells(row: Value) -> Vec<Cell> {
    match row {
        Value::Array(values) => values.into_iter().map(Cell::from).collect(),
        value => vec![value.into()],
    }
}

/// Takes `{"columns": [...], "rows": [[...]]}` out of the object, under any of its usual keys.
fn columns_and_rows(object: &mut Map<String, Value>) -> Option<Table> {
    let array = |keys: &[&'static str]| {
        keys.iter()
            .find_map(|key| Some((*key, object.get(*key)?.as_array()?)))
    };
    let (header_key, header) = array(&HEADER_KEYS)?;
    let (rows_key, rows) = array(&["rows", "data", "values", "results", "records"])?;
    let name = |column: &Value| {
        column
            .as_str()
            .or_else(|| column.get("name")?.as_str())
            .map(str::to_owned)
    };
    let columns: Vec<String> = header.iter().map(name).collect::<Option<_>>()?;
    let fits = |row: &Value| row.as_array().is_some_and(|row| row.len() == columns.len());
    if !(1..=MAX_COLUMNS).contains(&columns.len()) || !rows.iter().all(fits) {
        return None;
    }
    if header.iter().all(Value::is_string) {
        object.shift_remove(header_key);
    }
    let Value::Array(rows) = object.shift_remove(rows_key)? else {
        return None;
    };
    Some(Table {
        columns,
        rows: rows.into_iter().map(cells).collect(),
        truncated: false,
    })
}

/// Takes `{"north": {"orders": 1}, "south": {"orders": 2}}` as rows with a `key` column.
fn keyed(object: &mut Map<String, Value>) -> Option<Table> {
    let first = object
        .values()
        .next()?
        .as_object()
        .filter(|row| !row.is_empty() && !row.contains_key("key"))?;
    let alike = |value: &Value| {
        value
            .as_object()
            .is_some_and(|row| row.keys().eq(first.keys()))
    };
    if object.len() < 2 || !object.values().all(alike) {
        return None;
    }
    let with_key = |(key, row): (&String, &Value)| {
        let fields = row
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, value)| (key.clone(), value.clone()));
        Value::Object(
            [("key".to_owned(), key.as_str().into())]
                .into_iter()
                .chain(fields)
                .collect(),
        )
    };
    let table = records::table(object.iter().map(with_key))?;
    object.clear();
    Some(table)
}

/// Takes `{"2026-03-01": 4, "2026-03-02": 7}`, or any long object of numbers, as `key` and `value`.
fn series(object: &mut Map<String, Value>) -> Option<Table> {
    let is_dated = object.len() > 2
        && object
            .keys()
            .all(|key| key.starts_with(|sign: char| sign.is_ascii_digit()));
    if !(is_dated || object.len() >= LONG_LIST) || !object.values().all(Value::is_number) {
        return None;
    }
    let rows = std::mem::take(object)
        .into_iter()
        .map(|(key, value)| vec![Cell::Text(key), value.into()]);
    Some(Table {
        columns: vec!["key".into(), "value".into()],
        rows: rows.collect(),
        truncated: false,
    })
}

/// For each column that holds arrays of objects, those objects as a table that points back at its parent.
fn children(parent: &Rows) -> Vec<Rows> {
    let child = |(column, name): (usize, &String)| {
        let mut items = Vec::new();
        for (at, row) in parent.table.rows.iter().enumerate() {
            let Cell::Text(text) = &row[column] else {
                continue;
            };
            if records::begin(text) {
                for mut item in serde_json::from_str::<Vec<Map<String, Value>>>(text).ok()? {
                    item.insert(PARENT.to_owned(), (at + 1).into());
                    items.push(Value::Object(item));
                }
            }
        }
        let path = format!("{}[].{name}", parent.path);
        Some(Rows {
            path,
            table: records::table(items)?,
            copy: true,
        })
    };
    parent
        .table
        .columns
        .iter()
        .enumerate()
        .filter_map(child)
        .collect()
}
