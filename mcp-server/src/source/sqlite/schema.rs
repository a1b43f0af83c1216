//! A SQLite database's tables and columns.

use anyhow::Result;
use rusqlite::{Connection, Row};
use tabular::quote;

use crate::config::ListedColumns;
use crate::source::schema::{ColumnSchema, Schema, TableSchema};

const TABLES: &str = "
    SELECT name FROM pragma_table_list WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY 1";
const COLUMNS: &str = "SELECT name, type, pk FROM pragma_table_xinfo(?1)";

pub(super) fn read(connection: &Connection, with_types: bool) -> Result<Schema> {
    let mut table_names = connection.prepare(TABLES)?;
    let mut columns_of = connection.prepare(COLUMNS)?;
    let mut tables = Vec::new();
    for name in table_names.query_map([], |row| row.get(0))? {
        let name: String = name?;
        let columns = columns_of.query_map([&name], |row| read_column(row, with_types))?;
        // A view over a table that is gone has no columns to offer.
        if let Ok(columns) = columns.collect() {
            tables.push(table(&name, columns));
        }
    }
    Ok(Schema { tables })
}

/// The schema of tables that have not loaded yet, taking `listed` at its word.
pub(crate) fn assumed_schema(listed: &ListedColumns) -> Schema {
    let mut tables = Vec::new();
    for (name, columns) in listed {
        let columns = columns.iter().map(|name| untyped_column(name)).collect();
        tables.push(table(name, columns));
    }
    Schema { tables }
}

fn read_column(row: &Row<'_>, with_type: bool) -> rusqlite::Result<ColumnSchema> {
    let name: String = row.get("name")?;
    let mut column = untyped_column(&name);
    column.is_key = row.get("pk")?;
    if with_type {
        column.sql_type = row.get("type")?;
    }
    Ok(column)
}

fn table(name: &str, columns: Vec<ColumnSchema>) -> TableSchema {
    TableSchema {
        name: name.to_owned(),
        sql_name: sql_name(name),
        columns,
    }
}

fn untyped_column(name: &str) -> ColumnSchema {
    ColumnSchema {
        name: name.to_owned(),
        sql_name: sql_name(name),
        sql_type: String::new(),
        is_key: false,
        is_granted: true,
    }
}

/// `name`, quoted only if it must be.
fn sql_name(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_plain && !is_keyword(name) {
        name.to_owned()
    } else {
        quote(name)
    }
}

fn is_keyword(name: &str) -> bool {
    // SAFETY: the pointer and length are those of `name`, which is only read.
    unsafe { rusqlite::ffi::sqlite3_keyword_check(name.as_ptr().cast(), name.len() as i32) != 0 }
}
