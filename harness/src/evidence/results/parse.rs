//! Takes a result apart into its prose, its tables, and the JSON that is left.

use serde_json::{Map, Value};
use tabular::{CellRef, Table};

use super::json_tables::{self, LONG_LIST};
use super::{MAX_PATH_BYTES, MAX_TABLES, ToolResult, json, records, text_tables};

/// The column by which a nested table points at the row that it came from.
const PARENT_COLUMN: &str = "parent_rowid";

/// A result, taken apart with nothing lost.
#[derive(Default)]
pub struct ParsedResult {
    pub prose: String,
    /// The JSON that is left when the tables are taken out.
    pub other_json: Vec<Value>,
    /// The main table is first.
    pub tables: Vec<FoundTable>,
}

/// A table, and where in the result it was found.
pub struct FoundTable {
    /// The keys that led to the rows, joined by dots.
    pub path: String,
    pub table: Table,
    /// The values also stand in the other JSON or in another table, where the model reads them.
    pub is_copy: bool,
}

impl FoundTable {
    /// The result is one object, which stands as a table only so that it can be joined.
    fn is_single_record(&self) -> bool {
        self.is_copy && self.path.is_empty() && self.table.rows.len() == 1
    }
}

impl ParsedResult {
    pub fn of(result: ToolResult) -> Self {
        let (prose, values) = json::prose_and_values(result);
        let mut parsed = Self::default();
        for value in values {
            parsed.add_json(value);
        }
        parsed.add_text(&prose);
        parsed.move_main_table_first();
        parsed.add_nested_tables();
        for found in &mut parsed.tables {
            found.table.columns = tabular::unique_names(&found.table.columns);
        }
        parsed
    }

    pub fn of_table(table: Table) -> Self {
        let mut parsed = Self::default();
        parsed.add_table("", table);
        parsed
    }

    /// The start of the text beside its tables, such as a title.
    pub fn surroundings(&self, max_bytes: usize) -> String {
        let mut text = self.prose[..self.prose.floor_char_boundary(max_bytes)].to_owned();
        let fields = self
            .other_json
            .iter()
            .filter_map(Value::as_object)
            .flat_map(|object| object.values());
        for field in fields.filter_map(Value::as_str) {
            if text.len() + field.len() < max_bytes {
                text.extend([" ", field]);
            }
        }
        text
    }

    /// `None` if the result has no table, or is only one record.
    pub fn main_row_count(&self) -> Option<usize> {
        let main = self.tables.first()?;
        (!main.is_single_record()).then_some(main.table.rows.len())
    }

    pub fn into_main_table(self) -> Option<Table> {
        Some(self.tables.into_iter().next()?.table)
    }

    fn add_table(&mut self, path: &str, table: Table) {
        self.tables.push(FoundTable {
            path: path.to_owned(),
            table,
            is_copy: false,
        });
    }

    fn add_copy(&mut self, path: &str, table: Table) {
        self.tables.push(FoundTable {
            path: path.to_owned(),
            table,
            is_copy: true,
        });
    }

    fn add_json(&mut self, mut value: Value) {
        if let Some(text) = value.as_str()
            && !records::starts_array(text)
        {
            self.add_text(text);
            return;
        }
        let tables_before = self.tables.len();
        let is_used_up = self.take_tables("", &mut value);
        if is_used_up {
            return;
        }
        // An object with no table in it becomes a table of one row.
        if self.tables.len() == tables_before
            && tables_before < MAX_TABLES
            && let Some(table) = records::table([&value])
        {
            self.add_copy("", table);
        }
        self.other_json.push(value);
    }

    fn add_text(&mut self, text: &str) {
        let (prose, tables) = text_tables::split(text);
        self.prose += prose.trim();
        for table in tables {
            self.add_table("", table);
        }
    }

    /// Moves the tables out of `value`. Returns whether nothing else was in it, as the `take_from` methods do.
    fn take_tables(&mut self, path: &str, value: &mut Value) -> bool {
        if self.tables.len() >= MAX_TABLES || path.len() > MAX_PATH_BYTES {
            return false;
        }
        match value {
            Value::Array(items) => self.take_from_array(path, items),
            Value::Object(object) if !object.is_empty() => self.take_from_object(path, object),
            // This is a large array that was left unparsed, or one that the server wrapped in a string.
            Value::String(text) if records::starts_array(text) => {
                if let Some(table) = records::table_of_text(text) {
                    self.add_table(path, table);
                    return true;
                }
                if let Ok(parsed) = serde_json::from_str(text) {
                    *value = parsed;
                }
                false
            }
            Value::String(text) if json_tables::starts_rows(text) => {
                // Rows with no header beside them are rare, and are read as any other list.
                let Ok(parsed) = serde_json::from_str(text) else {
                    return false;
                };
                *value = parsed;
                self.take_tables(path, value)
            }
            Value::String(text) if text.contains('\n') => self.take_from_text(path, text),
            _ => false,
        }
    }

    fn take_from_array(&mut self, path: &str, items: &mut Vec<Value>) -> bool {
        if items.is_empty() || items.iter().any(Value::is_object) {
            let Some(table) = records::table(&*items) else {
                return false;
            };
            self.add_table(path, table);
            return true;
        }
        if !json_tables::is_regular_list(items) {
            return false;
        }
        if items.len() < LONG_LIST {
            self.add_copy(path, json_tables::list(path, items.clone()));
            return false;
        }
        self.add_table(path, json_tables::list(path, std::mem::take(items)));
        true
    }

    fn take_from_object(&mut self, path: &str, object: &mut Map<String, Value>) -> bool {
        let table = json_tables::take_columns_and_rows(object)
            .or_else(|| json_tables::take_keyed_rows(object))
            .or_else(|| json_tables::take_series(object));
        if let Some(table) = table {
            self.add_table(path, table);
        }
        object.retain(|key, inner| {
            let is_used_up = !inner.is_number() && self.take_tables(&join_path(path, key), inner);
            !is_used_up
        });
        object.is_empty()
    }

    fn take_from_text(&mut self, path: &str, text: &mut String) -> bool {
        let (prose, tables) = text_tables::split(text);
        if tables.is_empty() {
            return false;
        }
        for table in tables {
            self.add_table(path, table);
        }
        *text = prose;
        text.is_empty()
    }

    /// The main table is the longest, and no copy if there is a choice. Of equals, it is the first.
    fn move_main_table_first(&mut self) {
        let main =
            self.tables.iter().enumerate().min_by_key(|(_, found)| {
                (found.is_copy, std::cmp::Reverse(found.table.rows.len()))
            });
        if let Some((index, _)) = main {
            self.tables[..=index].rotate_right(1);
        }
    }

    fn add_nested_tables(&mut self) {
        let mut nested = Vec::new();
        for parent in self.tables.iter().filter(|found| !found.is_copy) {
            for column in 0..parent.table.columns.len() {
                nested.extend(nested_table(parent, column));
            }
        }
        nested.truncate(MAX_TABLES);
        self.tables.append(&mut nested);
    }
}

fn join_path(path: &str, key: &str) -> String {
    if path.is_empty() {
        key.to_owned()
    } else {
        format!("{path}.{key}")
    }
}

/// If the column holds arrays of objects, those objects as a table that points back at its parent's rows.
fn nested_table(parent: &FoundTable, column: usize) -> Option<FoundTable> {
    let mut items = Vec::new();
    for (index, cell) in parent.table.column(column).enumerate() {
        if let CellRef::Text(text) = cell
            && records::starts_array(text)
        {
            for mut item in serde_json::from_str::<Vec<Map<String, Value>>>(text).ok()? {
                item.insert(PARENT_COLUMN.to_owned(), (index + 1).into());
                items.push(Value::Object(item));
            }
        }
    }
    Some(FoundTable {
        table: records::table(items)?,
        path: format!("{}[].{}", parent.path, parent.table.columns[column]),
        is_copy: true,
    })
}
