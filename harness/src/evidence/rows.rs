//! Finds the rows in a result: JSON arrays, columns-and-rows, CSV and Markdown tables.

use std::collections::HashMap;

use serde_json::{Map, Value};
use tabular::{Cell, Table};

use super::{python, sheets};
use crate::exchange::Lookup;

pub const MAX_COLUMNS: usize = 500;
pub const MAX_TABLES: usize = 12;
/// Objects under a longer path of keys stay JSON.
const MAX_PATH_BYTES: usize = 200;
/// Each try at a line that only looks like JSON may read to the end of the text.
const MAX_FALSE_STARTS: usize = 20;
/// A shorter list of plain values reads better where it is.
const LONG_LIST: usize = 50;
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
    pub fn of(lookup: &Lookup) -> Self {
        let text = lookup.result.trim_start_matches('\u{feff}');
        let structured = lookup.structured.as_deref().filter(|json| !unspaced(json).eq(unspaced(text)));
        let structured = structured.and_then(|json| serde_json::from_str::<Value>(json).ok());
        let (prose, mut values) = split_json(text);
        if let Some(structured) = structured {
            // Python's SDK wraps what is not an object as `{"result": ...}`.
            let inner =
                structured.as_object().filter(|object| object.len() == 1).and_then(|o| o.get("result"));
            let repeats = |value: &Value| {
                values.contains(value) || value.as_str() == Some(text) || value.as_array() == Some(&values)
            };
            if !repeats(&structured) && !inner.is_some_and(repeats) {
                values.insert(0, structured);
            }
        }
        let mut content = Self::default();
        values.into_iter().for_each(|value| content.add_json(value));
        content.add_text("", &prose);
        content.finish()
    }

    pub fn of_table(table: Table) -> Self {
        Self { tables: vec![Rows { path: String::new(), table, copy: false }], ..Self::default() }
    }

    fn add_json(&mut self, mut value: Value) {
        let known = self.tables.len();
        if let Value::String(text) = &value {
            return self.add_text("", text);
        }
        if self.take_tables("", &mut value) {
            return;
        }
        if let (Value::Object(object), true) = (&value, self.tables.len() == known && known < MAX_TABLES) {
            let table = records(vec![Value::Object(object.clone())]).ok();
            self.tables.extend(table.map(|table| Rows { path: String::new(), table, copy: true }));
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
        let mut keep = |table, copy| self.tables.push(Rows { path: path.to_owned(), table, copy });
        match value {
            Value::Array(items) if !items.is_empty() && !items.iter().any(Value::is_object) => {
                let copy = items.len() < LONG_LIST;
                let items = if copy { items.clone() } else { std::mem::take(items) };
                match list(path, items) {
                    Ok(table) => keep(table, copy),
                    Err(items) => *value = Value::Array(items),
                }
                value.as_array().is_some_and(Vec::is_empty)
            }
            Value::Array(items) if !items.is_empty() => records(std::mem::take(items))
                .map(|table| keep(table, false))
                .map_err(|back| *items = back)
                .is_ok(),
            Value::Object(object) if !object.is_empty() => {
                if let Some(table) =
                    columns_and_rows(object).or_else(|| keyed(object)).or_else(|| series(object))
                {
                    keep(table, false);
                }
                let join = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
                object.retain(|key, inner| inner.is_number() || !self.take_tables(&join(key), inner));
                object.is_empty()
            }
            // JSON inside a string, as some servers wrap it.
            Value::String(text) if text.starts_with("[{") => {
                serde_json::from_str(text).map(|inner| *value = inner).is_ok()
                    && self.take_tables(path, value)
            }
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
        if let Some(main) = (0..self.tables.len()).rev().max_by_key(|at| weight(&self.tables[*at])) {
            self.tables[..=main].rotate_right(1);
        }
        let nested: Vec<_> = self.tables.iter().filter(|rows| !rows.copy).flat_map(children).collect();
        self.tables.extend(nested.into_iter().take(MAX_TABLES));
        for rows in &mut self.tables {
            rows.table.columns = tabular::unique_names(&rows.table.columns);
        }
        self
    }
}

/// Most servers repeat `structuredContent` as indented text, which is then not worth parsing twice.
fn unspaced(json: &str) -> impl Iterator<Item = u8> {
    json.bytes().filter(|byte| !byte.is_ascii_whitespace())
}

/// Parts the text into prose and the JSON values that start a line. Several objects in a row are one array.
fn split_json(text: &str) -> (String, Vec<Value>) {
    let (mut prose, mut values, mut rest, mut false_starts) = (String::new(), Vec::new(), text, 0);
    while !rest.is_empty() {
        if rest.trim_start_matches([' ', '\t']).starts_with(['{', '[']) && false_starts < MAX_FALSE_STARTS {
            let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
            let value = stream.next().and_then(Result::ok);
            let after = rest[stream.byte_offset()..].trim_start_matches([' ', '\r']);
            if let Some(value) = value.filter(|_| after.is_empty() || after.starts_with('\n')) {
                values.push(value);
                rest = after.trim_start();
                continue;
            }
            false_starts += 1;
        }
        let (line, after) = rest.split_at(rest.find('\n').map_or(rest.len(), |at| at + 1));
        match python::literal(line) {
            Some(value) => values.push(value),
            None => prose += line,
        }
        rest = after;
    }
    let alike = |pair: &[Value]| match pair {
        [Value::Object(a), Value::Object(b)] => a.keys().any(|key| b.contains_key(key)),
        _ => false,
    };
    if values.len() > 1 && values.windows(2).all(alike) {
        values = vec![Value::Array(values)];
    }
    (prose, values)
}

/// Objects as rows, with `a.b` in the column `a_b`. Gives the items back if they have too little in common.
fn records(items: Vec<Value>) -> Result<Table, Vec<Value>> {
    let (mut columns, mut filled) = (Columns::default(), 0);
    for item in &items {
        let Value::Object(object) = item else { return Err(items) };
        let mut next = 0;
        visit_keys("", object, &mut |name| {
            next = columns.place(name, next) + 1;
            filled += 1;
        });
        if columns.names.len() > MAX_COLUMNS {
            return Err(items);
        }
    }
    if filled == 0 || items.len() * columns.names.len() > 1000 + 20 * filled {
        return Err(items);
    }
    let row = |item| {
        let mut row = vec![Cell::Null; columns.names.len()];
        if let Value::Object(object) = item {
            fill("", object, &mut columns, &mut row, &mut 0);
        }
        row
    };
    let rows = items.into_iter().map(row).collect();
    Ok(Table {
        columns: columns.names.into_iter().map(|name| name.replace(NESTED, "_")).collect(),
        rows,
        truncated: false,
    })
}

/// Joins nested keys until the columns are named, so that `a.b` never overwrites `a_b`.
const NESTED: char = '\0';

#[derive(Default)]
struct Columns {
    names: Vec<String>,
    places: HashMap<String, usize>,
}

impl Columns {
    /// Rows mostly have their keys in one order, so `guess` is mostly right.
    fn place(&mut self, name: &str, guess: usize) -> usize {
        if self.names.get(guess).is_some_and(|known| known == name) {
            return guess;
        }
        *self.places.entry(name.to_owned()).or_insert_with(|| {
            self.names.push(name.to_owned());
            self.names.len() - 1
        })
    }
}

fn visit_keys(prefix: &str, object: &Map<String, Value>, visit: &mut impl FnMut(&str)) {
    for (key, value) in object {
        match value {
            Value::Object(inner) if !inner.is_empty() && prefix.len() + key.len() < MAX_PATH_BYTES => {
                visit_keys(&format!("{prefix}{key}{NESTED}"), inner, visit)
            }
            _ if prefix.is_empty() => visit(key),
            _ => visit(&format!("{prefix}{key}")),
        }
    }
}

fn fill(prefix: &str, object: Map<String, Value>, columns: &mut Columns, row: &mut [Cell], next: &mut usize) {
    for (mut key, value) in object {
        key.insert_str(0, prefix);
        match value {
            Value::Object(inner) if !inner.is_empty() && key.len() < MAX_PATH_BYTES => {
                fill(&format!("{key}{NESTED}"), inner, columns, row, next)
            }
            value => {
                *next = columns.place(&key, *next) + 1;
                row[*next - 1] = value.into();
            }
        }
    }
}

/// Plain values as one column, or arrays of one length as rows, under a header if the first is one.
fn list(path: &str, mut items: Vec<Value>) -> Result<Table, Vec<Value>> {
    let width = |item: &Value| item.as_array().map(Vec::len);
    let first = items.first().and_then(width);
    if items.iter().any(|item| width(item) != first) || first.is_some_and(|n| n == 0 || n > MAX_COLUMNS) {
        return Err(items);
    }
    let is_text = |item: &Value| item.as_array().is_some_and(|cells| cells.iter().all(Value::is_string));
    let columns = match first {
        None => vec![path.rsplit('.').next().filter(|key| !key.is_empty()).unwrap_or("value").to_owned()],
        Some(_) if is_text(&items[0]) && !items.iter().all(is_text) => {
            cells(items.remove(0)).iter().map(Cell::to_string).collect()
        }
        Some(width) => vec![String::new(); width],
    };
    Ok(Table { columns, rows: items.into_iter().map(cells).collect(), truncated: false })
}

fn cells(row: Value) -> Vec<Cell> {
    match row {
        Value::Array(values) => values.into_iter().map(Cell::from).collect(),
        value => vec![value.into()],
    }
}

/// Takes `{"columns": [...], "rows": [[...]]}` out of the object, under any of its usual keys.
fn columns_and_rows(object: &mut Map<String, Value>) -> Option<Table> {
    let array =
        |keys: &[&'static str]| keys.iter().find_map(|key| Some((*key, object.get(*key)?.as_array()?)));
    let (header_key, header) = array(&["columns", "cols", "headers", "header", "fields", "column_names"])?;
    let (rows_key, rows) = array(&["rows", "data", "values", "results", "records"])?;
    let name = |column: &Value| column.as_str().or_else(|| column.get("name")?.as_str()).map(str::to_owned);
    let columns: Vec<String> = header.iter().map(name).collect::<Option<_>>()?;
    let fits = |row: &Value| row.as_array().is_some_and(|row| row.len() == columns.len());
    if !(1..=MAX_COLUMNS).contains(&columns.len()) || !rows.iter().all(fits) {
        return None;
    }
    if header.iter().all(Value::is_string) {
        object.shift_remove(header_key);
    }
    let Value::Array(rows) = object.shift_remove(rows_key)? else { return None };
    Some(Table { columns, rows: rows.into_iter().map(cells).collect(), truncated: false })
}

/// Takes `{"north": {"orders": 1}, "south": {"orders": 2}}` as rows with a `key` column.
fn keyed(object: &mut Map<String, Value>) -> Option<Table> {
    let first =
        object.values().next()?.as_object().filter(|row| !row.is_empty() && !row.contains_key("key"))?;
    let alike = |value: &Value| value.as_object().is_some_and(|row| row.keys().eq(first.keys()));
    if object.len() < 2 || !object.values().all(alike) {
        return None;
    }
    let with_key = |(key, row): (&String, &Value)| {
        let fields = row.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), value.clone()));
        Value::Object([("key".to_owned(), key.as_str().into())].into_iter().chain(fields).collect())
    };
    let table = records(object.iter().map(with_key).collect()).ok()?;
    object.clear();
    Some(table)
}

/// Takes `{"2026-03-01": 4, "2026-03-02": 7}`, or any long object of numbers, as `key` and `value`.
fn series(object: &mut Map<String, Value>) -> Option<Table> {
    let is_dated =
        object.len() > 2 && object.keys().all(|key| key.starts_with(|sign: char| sign.is_ascii_digit()));
    if !(is_dated || object.len() >= LONG_LIST) || !object.values().all(Value::is_number) {
        return None;
    }
    let rows = std::mem::take(object).into_iter().map(|(key, value)| vec![Cell::Text(key), value.into()]);
    Some(Table { columns: vec!["key".into(), "value".into()], rows: rows.collect(), truncated: false })
}

/// For each column that holds arrays of objects, those objects as a table that points back at its parent.
fn children(parent: &Rows) -> Vec<Rows> {
    let child = |(column, name): (usize, &String)| {
        let mut items = Vec::new();
        for (at, row) in parent.table.rows.iter().enumerate() {
            let Cell::Text(text) = &row[column] else { continue };
            if text.starts_with("[{") {
                for mut item in serde_json::from_str::<Vec<Map<String, Value>>>(text).ok()? {
                    item.insert(PARENT.to_owned(), (at + 1).into());
                    items.push(Value::Object(item));
                }
            }
        }
        let path = format!("{}[].{name}", parent.path);
        Some(Rows { path, table: records(items).ok()?, copy: true })
    };
    parent.table.columns.iter().enumerate().filter_map(child).collect()
}
