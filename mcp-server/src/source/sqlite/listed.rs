//! Keeps a model's SQL to the listed columns.
//!
//! SQLite's authorizer is not asked about the columns of `USING` and `NATURAL` joins. So unlisted columns
//! are made not to exist: a query must first compile in an empty database that has only the listed ones,
//! and then runs where a view of those columns hides each real table.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rusqlite::Connection;
use tabular::{Limits, QueryError, ReadOnlyConnection, quote};

use crate::source::schema::{Column, Relation, Schema};

/// The tables that every database has. An identifier has no escapes that could hide these names.
const CATALOGUE: [&str; 4] = ["sqlite_master", "sqlite_schema", "sqlite_temp_", "dbstat"];

pub(super) struct Gate {
    empty: ReadOnlyConnection,
    /// Names that compile in the empty database, and mean something unlisted in the real one.
    barred: Vec<String>,
}

impl Gate {
    pub fn install(real: &Connection, listed: &Schema) -> Result<Self> {
        let empty = tabular::in_memory()?;
        for connection in [real, &empty] {
            connection.execute_batch("PRAGMA temp_store = MEMORY")?;
        }
        // A table named `json_tree` takes the place of that function.
        let unlisted = read_schema(real, false)?.0.into_iter();
        let unlisted =
            unlisted.filter(|table| listed.0.iter().all(|listed| listed.name != table.name));
        let impostors = unlisted.filter(|table| {
            empty
                .prepare(&format!("SELECT 1 FROM {}", table.sql_name))
                .is_ok()
        });
        let impostors = impostors.map(|table| table.name.to_ascii_lowercase());
        let barred = CATALOGUE
            .map(String::from)
            .into_iter()
            .chain(impostors)
            .collect();
        for relation in &listed.0 {
            let (name, columns) = (&relation.sql_name, relation.column_list());
            let database: String = real
                .query_row(
                    "SELECT schema FROM pragma_table_list(?1)",
                    [&relation.name],
                    |row| row.get(0),
                )
                .with_context(|| format!("the listed table {name}"))?;
            let hint = if has_telling_index(real, relation)? {
                "NOT INDEXED"
            } else {
                ""
            };
            real.execute(
                &format!(
                    "CREATE TEMP VIEW {name} AS SELECT {columns} FROM {database}.{name} {hint}"
                ),
                [],
            )?;
            // Temporary here too, so that `main.name`, which is the real table there, is nothing here.
            empty.execute(&format!("CREATE TEMP TABLE {name} ({columns})"), [])?;
        }
        Ok(Self {
            empty: ReadOnlyConnection::new(empty)?,
            barred,
        })
    }

    pub fn admit(&self, sql: &str, limits: &Limits) -> Result<(), QueryError> {
        let lower = sql.to_ascii_lowercase();
        if self.barred.iter().any(|name| lower.contains(name)) {
            return Err(QueryError::Refused);
        }
        self.empty.check(sql, limits).map(drop)
    }
}

/// Whether an index could give rows in the order of an unlisted column. An expression is known only by its text.
fn has_telling_index(connection: &Connection, relation: &Relation) -> rusqlite::Result<bool> {
    let mut keys = connection.prepare(
        "SELECT c.name FROM pragma_index_list(?1) i, pragma_index_info(i.name) k, pragma_table_xinfo(?1) c
         WHERE k.name = c.name
            OR k.name IS NULL AND instr(lower((SELECT sql FROM sqlite_schema WHERE name = i.name)), lower(c.name))",
    )?;
    let keys: Vec<String> = keys
        .query_map([&relation.name], |row| row.get(0))?
        .collect::<Result<_, _>>()?;
    Ok(keys.iter().any(|key| {
        relation
            .columns
            .iter()
            .all(|column| !column.name.eq_ignore_ascii_case(key))
    }))
}

pub(super) fn read_schema(connection: &Connection, with_types: bool) -> Result<Schema> {
    let mut tables = connection.prepare(
        "SELECT name FROM pragma_table_list WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY 1",
    )?;
    let mut columns = connection.prepare("SELECT name, type, pk FROM pragma_table_xinfo(?1)")?;
    let column = |row: &rusqlite::Row<'_>| {
        let name: String = row.get(0)?;
        let kind = if with_types {
            row.get(1)?
        } else {
            String::new()
        };
        Ok(Column {
            sql_name: sql_name(&name),
            name,
            kind,
            is_key: row.get(2)?,
            is_granted: true,
        })
    };
    let mut relations = Vec::new();
    for name in tables.query_map([], |row| row.get::<_, String>(0))? {
        let name = name?;
        // A view over a table that is gone has no columns to offer.
        if let Ok(columns) = columns.query_map([&name], column)?.collect() {
            relations.push(Relation {
                sql_name: sql_name(&name),
                name,
                columns,
            });
        }
    }
    Ok(Schema(relations))
}

/// The schema of tables that have not loaded yet, taking `columns` at its word.
pub(crate) fn assumed_schema(columns: &BTreeMap<String, Vec<String>>) -> Schema {
    let column = |name: &String| Column {
        name: name.clone(),
        sql_name: sql_name(name),
        kind: String::new(),
        is_key: false,
        is_granted: true,
    };
    let relation = |(name, columns): (&String, &Vec<String>)| Relation {
        name: name.clone(),
        sql_name: sql_name(name),
        columns: columns.iter().map(column).collect(),
    };
    Schema(columns.iter().map(relation).collect())
}

/// `name`, quoted only if it must be.
fn sql_name(name: &str) -> String {
    let plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    // SAFETY: the pointer and length are those of `name`, which is only read.
    let keyword =
        unsafe { rusqlite::ffi::sqlite3_keyword_check(name.as_ptr().cast(), name.len() as i32) }
            != 0;
    if plain && !keyword {
        name.to_owned()
    } else {
        quote(name)
    }
}
