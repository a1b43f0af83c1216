//! JSON objects as the rows of a table, with `a.b` in the column `a_b`.

use std::borrow::Borrow;
use std::collections::HashMap;

use serde_json::value::RawValue;
use serde_json::{Map, Value};
use tabular::{Cell, Rows, Table};

use super::{MAX_COLUMNS, MAX_PATH_BYTES};

/// Joins nested keys until the columns are named, so that `a.b` never overwrites `a_b`.
const NESTED: char = '\0';
/// Past this many cells for each value, the objects have too little in common.
const CELLS_PER_VALUE: usize = 20;
/// However little the objects have in common, a table may have this many cells.
const FREE_CELLS: usize = 1000;
/// The same while the table is being read, when later rows may still fill it.
const FREE_CELLS_WHILE_READING: usize = MAX_COLUMNS * MAX_COLUMNS;

/// The columns that the objects have had so far.
#[derive(Default)]
struct Columns {
    names: Vec<String>,
    places: HashMap<String, usize>,
    /// Rows mostly have their keys in one order, so this is mostly the next key's place.
    next: usize,
    /// How many cells have been filled.
    values: usize,
}

/// None if an item is no object, or they have too little in common.
pub fn table(items: impl IntoIterator<Item = impl Borrow<Value>>) -> Option<Table> {
    let mut columns = Columns::default();
    let mut rows = Rows::default();
    let mut cells = 0;
    for item in items {
        let mut row = vec![Cell::Null; columns.names.len()];
        columns.next = 0;
        columns.fill(&mut row, "", item.borrow().as_object()?)?;
        cells += row.len();
        if cells > FREE_CELLS_WHILE_READING + CELLS_PER_VALUE * columns.values {
            return None;
        }
        rows.push_owned(&row);
    }
    let Columns { names, values, .. } = columns;
    if values == 0 || rows.len() * names.len() > FREE_CELLS + CELLS_PER_VALUE * values {
        return None;
    }
    rows.shrink_to_fit();
    let columns = names
        .into_iter()
        .map(|name| name.replace(NESTED, "_"))
        .collect();
    Some(Table {
        columns,
        rows,
        truncated: false,
    })
}

/// As [`table`], for an array that is still text. Only one of its items is parsed at a time.
pub fn table_of_text(json: &str) -> Option<Table> {
    let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
    table(
        items
            .into_iter()
            .map(|item| serde_json::from_str::<Value>(item.get()).unwrap_or_default()),
    )
}

/// Whether the text begins as an array of objects does.
pub fn starts_array(text: &str) -> bool {
    text.strip_prefix('[')
        .is_some_and(|items| items.trim_start().starts_with('{'))
}

impl Columns {
    /// Puts the object's values into the row. `None` if that makes too many columns.
    fn fill(
        &mut self,
        row: &mut Vec<Cell>,
        prefix: &str,
        object: &Map<String, Value>,
    ) -> Option<()> {
        for (key, value) in object {
            let place = match value {
                Value::Object(inner)
                    if !inner.is_empty() && prefix.len() + key.len() < MAX_PATH_BYTES =>
                {
                    self.fill(row, &format!("{prefix}{key}{NESTED}"), inner)?;
                    continue;
                }
                _ if prefix.is_empty() => self.place(key)?,
                _ => self.place(&format!("{prefix}{key}"))?,
            };
            row.resize(self.names.len(), Cell::Null);
            row[place] = match value {
                Value::Array(_) | Value::Object(_) => Cell::Text(value.to_string()),
                plain => plain.clone().into(),
            };
            self.next = place + 1;
            self.values += 1;
        }
        Some(())
    }

    /// The index of the column with this name, which is added if it is new.
    fn place(&mut self, name: &str) -> Option<usize> {
        if self.names.get(self.next).is_some_and(|known| known == name) {
            return Some(self.next);
        }
        let place = *self.places.entry(name.to_owned()).or_insert_with(|| {
            self.names.push(name.to_owned());
            self.names.len() - 1
        });
        (place < MAX_COLUMNS).then_some(place)
    }
}
