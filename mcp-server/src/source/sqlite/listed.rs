//! Keeps a model's SQL to the listed columns.
//!
//! SQLite's authorizer is not asked about the columns of `USING` and `NATURAL` joins. So unlisted columns
//! are made not to exist: a query must first compile in an empty database that has only the listed ones,
//! and then runs where a view of those columns hides each real table. The view also applies the table's `where`
//! and units.
//!
//! A table gets its view when a query first mentions it. Until then it is not in the empty database either, so no
//! query can reach it unhidden.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use rusqlite::Connection;
use tabular::{QueryError, QueryLimits, ReadOnlyConnection, quote};

use super::schema::NAMESPACE;
use crate::source::dialect::SqlDialect;
use crate::source::lexer::{self, Mentions};
use crate::source::listed_table::ListedTable;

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
    listed: Arc<[Arc<ListedTable>]>,
    /// The positions in `listed` of the tables that have their views.
    hidden: HashSet<usize>,
    stored: Vec<StoredName>,
    empty: ReadOnlyConnection,
    /// Names that compile in the empty database, and mean something unlisted in the real one.
    barred_names: Vec<String>,
}

/// A table or view of the real database.
struct StoredName {
    name: String,
    /// With the attached database that holds it, so that no view can take its place.
    qualified: String,
}

impl ListedColumnsGuard {
    pub fn new(real: &Connection, listed: Arc<[Arc<ListedTable>]>) -> Result<Self> {
        let empty = tabular::in_memory()?;
        let stored = stored_names(real)?;
        Ok(Self {
            barred_names: barred_names(&stored, &empty, &listed),
            listed,
            hidden: HashSet::new(),
            stored,
            empty: ReadOnlyConnection::new(empty, Vec::new())?,
        })
    }

    /// The SQL to run on `real` in place of `sql`, or why it is refused.
    pub fn admit(
        &mut self,
        real: &mut ReadOnlyConnection,
        sql: &str,
        limits: &QueryLimits,
    ) -> Result<String> {
        let lower_case = sql.to_ascii_lowercase();
        if self
            .barred_names
            .iter()
            .any(|name| lower_case.contains(name))
        {
            return Err(QueryError::Refused.into());
        }
        let mentions = Mentions::new(sql);
        for (position, table) in self.listed.iter().enumerate() {
            if table.is_mentioned_in(&mentions)
                && !self.hidden.contains(&position)
                && let Some(view) = real.define(|real| view_of(real, table, &self.stored))?
            {
                real.define(|real| real.execute(&view, []))?;
                self.hidden.insert(position);
                self.empty
                    .define(|empty| empty.execute(&empty_table(table), []))?;
            }
        }
        let sql = with_views_named(sql);
        self.empty.check(&sql, limits)?;
        Ok(sql)
    }
}

fn stored_names(real: &Connection) -> rusqlite::Result<Vec<StoredName>> {
    let mut statement =
        real.prepare("SELECT schema, name FROM pragma_table_list WHERE name NOT GLOB 'sqlite_*'")?;
    let names = statement.query_map([], |row| {
        let database: String = row.get(0)?;
        let name: String = row.get(1)?;
        Ok(StoredName {
            qualified: format!("{database}.{}", quote(&name)),
            name,
        })
    })?;
    names.collect()
}

/// The catalogue, and each table that is named like something built in and so would compile without a view. A table
/// `json_tree`, for one, takes the place of the function of that name.
fn barred_names(
    stored: &[StoredName],
    empty: &Connection,
    listed: &[Arc<ListedTable>],
) -> Vec<String> {
    let listed: HashSet<String> = listed
        .iter()
        .map(|table| table.stored.name.to_ascii_lowercase())
        .collect();
    let mut barred = Vec::from(CATALOGUE.map(String::from));
    for table in stored {
        let name = table.name.to_ascii_lowercase();
        if !listed.contains(&name)
            && empty
                .prepare(&format!("SELECT 1 FROM {}", quote(&name)))
                .is_ok()
        {
            barred.push(name);
        }
    }
    barred
}

/// This table is temporary, as the view is. So a name with any other database before it, which would reach past the
/// view to the real table, does not compile.
fn empty_table(table: &ListedTable) -> String {
    let columns: Vec<&str> = table
        .columns
        .iter()
        .map(|column| column.sql_name.as_str())
        .collect();
    format!(
        "CREATE TEMP TABLE {} ({})",
        table.stored.sql_name,
        columns.join(", ")
    )
}

/// `sql` with `main.name` turned into the name of the view.
fn with_views_named(sql: &str) -> String {
    let tokens: Vec<_> = lexer::tokens(sql).collect();
    let is_namespace = |at: usize| {
        let (kind, text) = tokens[at];
        lexer::name(kind, text).is_some_and(|name| name == NAMESPACE)
    };
    // A query may call a subquery `main`, and then `main.total` is one of its columns.
    let is_before_dot = |at: usize| tokens.get(at + 1).is_some_and(|(_, text)| *text == ".");
    if (0..tokens.len()).any(|at| is_namespace(at) && !is_before_dot(at)) {
        return sql.to_owned();
    }
    (0..tokens.len())
        .map(|at| {
            if is_namespace(at) {
                "temp"
            } else {
                tokens[at].1
            }
        })
        .collect()
}

/// The statement that hides the table, since SQLite looks a name up among temporary views first. None if it is gone.
fn view_of(
    real: &Connection,
    table: &ListedTable,
    stored: &[StoredName],
) -> rusqlite::Result<Option<String>> {
    let Some(own) = stored
        .iter()
        .find(|other| other.name.eq_ignore_ascii_case(&table.stored.name))
    else {
        return Ok(None);
    };
    let mut from = own.qualified.clone();
    // Such an index could give rows in the order of the unlisted column, and so give it away.
    if has_index_on_unlisted_column(real, table)? {
        from += " NOT INDEXED";
    }
    // A subquery in the `where` means the stored tables, and not their views.
    let mentions = Mentions::new(table.filter.as_deref().unwrap_or_default());
    let mut clauses = Vec::new();
    for other in stored.iter().filter(|other| mentions.has(&other.name)) {
        clauses.push(format!(
            "{} AS NOT MATERIALIZED (SELECT * FROM {})",
            quote(&other.name),
            other.qualified
        ));
    }
    let mut select = table.select_from(&from, SqlDialect::Sqlite);
    if !clauses.is_empty() {
        select = format!("WITH {} {select}", clauses.join(", "));
    }
    Ok(Some(format!(
        "CREATE TEMP VIEW {} AS {select}",
        table.stored.sql_name
    )))
}

fn has_index_on_unlisted_column(real: &Connection, table: &ListedTable) -> rusqlite::Result<bool> {
    let mut statement = real.prepare(INDEXED_COLUMNS)?;
    for indexed in statement.query_map([&table.stored.name], |row| row.get(0))? {
        let indexed: String = indexed?;
        if table.stored_column(&indexed).is_none() {
            return Ok(true);
        }
    }
    Ok(false)
}
