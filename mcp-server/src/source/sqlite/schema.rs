//! A SQLite database's tables and columns.

use anyhow::Result;
use rusqlite::{Connection, Statement};

use crate::source::dialect::SqlDialect;
use crate::source::lexer;
use crate::source::memory::MemoryVersion;
use crate::source::schema::{ColumnSchema, ForeignKey, Schema, TableSchema};

/// What queries call the namespace of every table, those of sheets and snapshots too.
pub(super) const NAMESPACE: &str = "main";

const TABLES: &str = "
    SELECT name FROM pragma_table_list WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY 1";
const VIEWS: &str = "SELECT name, sql FROM sqlite_schema WHERE type = 'view'";
/// Only its table's statement says how a generated column is computed.
const COLUMNS: &str = r#"
    SELECT name, type, pk, "notnull", cid,
           CASE WHEN hidden > 1 THEN (SELECT sql FROM sqlite_schema WHERE type = 'table' AND name = ?1) END AS table_sql
    FROM pragma_table_xinfo(?1)"#;
/// A key that names no columns of its target refers to the target's primary key.
const FOREIGN_KEYS: &str = r#"
    SELECT k.seq, k."table", k."from", coalesce(k."to", (SELECT name FROM pragma_table_info(k."table") WHERE pk = k.seq + 1), '')
    FROM pragma_foreign_key_list(?1) k ORDER BY k.id, k.seq"#;

pub(super) fn read(connection: &Connection) -> Result<Schema> {
    let mut table_names = connection.prepare(TABLES)?;
    let mut columns_of = connection.prepare(COLUMNS)?;
    let mut keys_of = connection.prepare(FOREIGN_KEYS)?;
    let mut schema = Schema::default();
    for name in table_names.query_map([], |row| row.get(0))? {
        let name: String = name?;
        // A view over a table that is gone has no columns to offer.
        if let Ok(columns) = read_columns(&mut columns_of, &name) {
            let mut table = untyped_table(&name, &[]);
            table.columns = columns;
            table.foreign_keys = read_foreign_keys(&mut keys_of, &name)?;
            schema.tables.push(table);
        }
    }
    let mut views = connection.prepare(VIEWS)?;
    for view in views.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))? {
        let (name, sql): (String, String) = view?;
        if let Some(table) = schema.tables.iter_mut().find(|table| table.name == name) {
            table.view_sql = Some(sql);
        }
    }
    Ok(schema)
}

/// Puts what the sheets' columns hold in place of SQLite's types, which change with a single fraction.
pub(super) fn describe_memory(schema: &mut Schema, version: &MemoryVersion) {
    for table in &mut schema.tables {
        let in_memory = version.tables().find(|other| other.name == table.name);
        for (at, column) in table.columns.iter_mut().enumerate() {
            let sql_type = in_memory.and_then(|table| table.column_types.get(at));
            column.sql_type = sql_type.cloned().unwrap_or_default();
        }
    }
    schema.unreadable = version.unreadable().cloned().collect();
}

/// A table of which only the names are known.
pub(crate) fn untyped_table(name: &str, columns: &[&str]) -> TableSchema {
    TableSchema {
        name: name.to_owned(),
        sql_name: SqlDialect::Sqlite.sql_name(name),
        namespace: NAMESPACE.into(),
        bare_name: name.to_owned(),
        columns: columns.iter().map(|name| untyped_column(name)).collect(),
        ..TableSchema::default()
    }
}

fn untyped_column(name: &str) -> ColumnSchema {
    ColumnSchema {
        name: name.to_owned(),
        sql_name: SqlDialect::Sqlite.sql_name(name),
        is_granted: true,
        ..ColumnSchema::default()
    }
}

fn read_columns(statement: &mut Statement<'_>, table: &str) -> rusqlite::Result<Vec<ColumnSchema>> {
    let columns = statement.query_map([table], |row| {
        let name: String = row.get("name")?;
        let position: i64 = row.get("cid")?;
        let table_sql: Option<String> = row.get("table_sql")?;
        Ok(ColumnSchema {
            sql_type: row.get("type")?,
            is_key: row.get("pk")?,
            is_not_null: row.get("notnull")?,
            generated_sql: table_sql.map(|sql| column_definition(&sql, position)),
            ..untyped_column(&name)
        })
    })?;
    columns.collect()
}

/// The part of a CREATE TABLE that defines the column at `position`.
fn column_definition(table_sql: &str, position: i64) -> String {
    let mut definition = String::new();
    let mut depth = 0;
    let mut commas = 0;
    for (_, text) in lexer::tokens(table_sql) {
        match text {
            "(" => depth += 1,
            ")" => depth -= 1,
            "," if depth == 1 => commas += 1,
            _ => {}
        }
        if depth > 0 && commas == position {
            definition += text;
        }
    }
    definition
}

fn read_foreign_keys(
    statement: &mut Statement<'_>,
    table: &str,
) -> rusqlite::Result<Vec<ForeignKey>> {
    let mut keys: Vec<ForeignKey> = Vec::new();
    let mut rows = statement.query([table])?;
    while let Some(row) = rows.next()? {
        let position_in_key: i64 = row.get(0)?;
        if position_in_key == 0 {
            keys.push(ForeignKey {
                columns: Vec::new(),
                target_table: row.get(1)?,
                target_columns: Vec::new(),
            });
        }
        if let Some(key) = keys.last_mut() {
            key.columns.push(row.get(2)?);
            key.target_columns.push(row.get(3)?);
        }
    }
    Ok(keys)
}
