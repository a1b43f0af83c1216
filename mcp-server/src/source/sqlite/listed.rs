//! Keeps a model's SQL to the listed columns.
//!
//! SQLite's authorizer is not asked about the columns of `USING` and `NATURAL` joins. So unlisted columns
//! are made not to exist: a query must first compile in an empty database that has only the listed ones,
//! and then runs where a view of those columns hides each real table.

use anyhow::{Context, Result};
use rusqlite::Connection;
use tabular::{QueryError, QueryLimits, ReadOnlyConnection};

use super::schema;
use crate::source::schema::{Schema, TableSchema};

/// The tables that every database has. An identifier has no escapes that could hide these names.
const CATALOGUE: [&str; 4] = ["sqlite_master", "sqlite_schema", "sqlite_temp_", "dbstat"];

/// The columns that a table's indexes use. An index on an expression is known only by its text, so any
/// column whose name is in that text counts.
const INDEXED_COLUMNS: &str = "
    SELECT c.name FROM pragma_index_list(?1) i, pragma_index_info(i.name) k, pragma_table_xinfo(?1) c
    WHERE k.name = c.name
       OR k.name IS NULL AND instr(lower((SELECT sql FROM sqlite_schema WHERE name = i.name)), lower(c.name))";

/// Refuses a query that names anything unlisted, before it reaches the real database.
pub(super) struct ListedColumnsGuard {
    empty: ReadOnlyConnection,
    /// Names that compile in the empty database, and mean something unlisted in the real one.
    barred_names: Vec<String>,
}

impl ListedColumnsGuard {
    /// Hides the listed tables of `real` behind views, and makes the guard that goes with them.
    pub fn install(real: &Connection, listed: &Schema) -> Result<Self> {
        let empty = tabular::in_memory()?;
        for connection in [real, &empty] {
            connection.execute_batch("PRAGMA temp_store = MEMORY")?;
        }
        let barred_names = barred_names(real, &empty, listed)?;
        for table in &listed.tables {
            hide_behind_view(real, table)?;
            // This table is temporary, as the view is. So `main.name`, which would reach past the view to
            // the real table, does not compile.
            let sql = format!(
                "CREATE TEMP TABLE {} ({})",
                table.sql_name,
                table.column_list()
            );
            empty.execute(&sql, [])?;
        }
        Ok(Self {
            empty: ReadOnlyConnection::new(empty, Vec::new())?,
            barred_names,
        })
    }

    pub fn check(&self, sql: &str, limits: &QueryLimits) -> Result<(), QueryError> {
        let lower_case = sql.to_ascii_lowercase();
        if self
            .barred_names
            .iter()
            .any(|name| lower_case.contains(name))
        {
            return Err(QueryError::Refused);
        }
        self.empty.check(sql, limits)?;
        Ok(())
    }
}

/// The catalogue, and each unlisted table that is named like something built in. A table `json_tree`, for
/// one, takes the place of the function of that name.
fn barred_names(real: &Connection, empty: &Connection, listed: &Schema) -> Result<Vec<String>> {
    let mut barred = Vec::from(CATALOGUE.map(String::from));
    for table in schema::read(real, false)?.tables {
        let is_listed = listed.tables.iter().any(|listed| listed.name == table.name);
        let probe = format!("SELECT 1 FROM {}", table.sql_name);
        if !is_listed && empty.prepare(&probe).is_ok() {
            barred.push(table.name.to_ascii_lowercase());
        }
    }
    Ok(barred)
}

/// SQLite looks a name up among temporary views first, so a view of the same name hides the table.
fn hide_behind_view(real: &Connection, table: &TableSchema) -> Result<()> {
    let name = &table.sql_name;
    let columns = table.column_list();
    let database: String = real
        .query_row(
            "SELECT schema FROM pragma_table_list(?1)",
            [&table.name],
            |row| row.get(0),
        )
        .with_context(|| format!("the listed table {name}"))?;
    // Such an index could give rows in the order of the unlisted column, and so give it away.
    let hint = if has_index_on_unlisted_column(real, table)? {
        "NOT INDEXED"
    } else {
        ""
    };
    let sql = format!("CREATE TEMP VIEW {name} AS SELECT {columns} FROM {database}.{name} {hint}");
    real.execute(&sql, [])?;
    Ok(())
}

fn has_index_on_unlisted_column(real: &Connection, table: &TableSchema) -> rusqlite::Result<bool> {
    let mut statement = real.prepare(INDEXED_COLUMNS)?;
    for indexed in statement.query_map([&table.name], |row| row.get(0))? {
        let indexed: String = indexed?;
        let is_listed = table
            .columns
            .iter()
            .any(|column| column.name.eq_ignore_ascii_case(&indexed));
        if !is_listed {
            return Ok(true);
        }
    }
    Ok(false)
}
