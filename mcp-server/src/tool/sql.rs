//! `sql`: the model's own SELECT, over listed columns.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use tabular::Limits;

use crate::answer::Answer;
use crate::params::{Arguments, Param, Params};
use crate::source::Database;
use crate::source::sqlite::Sqlite;

const MAX_SQL_LENGTH: usize = 20_000;

pub(super) fn params() -> Params {
    Params::of([("sql", Param { max_length: Some(MAX_SQL_LENGTH), ..Param::text("One SELECT statement") })])
}

/// A way into `database` that reaches only `columns`, and their description.
pub(super) async fn restrict(
    database: &Database,
    columns: &BTreeMap<String, Vec<String>>,
    limits: &Limits,
) -> Result<(Database, String)> {
    let listed = database.schema().await?.narrow(columns)?;
    let tables = listed.describe();
    let (restricted, dialect) = match database {
        Database::Sqlite(sqlite) => {
            (Database::Sqlite(Arc::new(Sqlite::new(sqlite.origin.clone(), Some(listed)))), "SQLite SELECT")
        }
        Database::Postgres(postgres) => (
            Database::Postgres(Arc::new(postgres.restricted_to(&listed).await?)),
            "PostgreSQL SELECT (name the columns, not *)",
        ),
    };
    let rows = limits.rows;
    Ok((
        restricted,
        format!("Runs one {dialect}. It returns at most {rows} rows, so aggregate in SQL. Tables:\n{tables}"),
    ))
}

pub(super) async fn run(database: &Database, arguments: &Arguments, limits: &Limits) -> Result<Answer> {
    database.select(&arguments.text("sql").unwrap_or_default(), &Arguments::default(), limits).await
}
