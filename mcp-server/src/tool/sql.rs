//! `sql`: the model's own SELECT, over listed columns.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use tabular::Limits;

use crate::age::ToolOutput;
use crate::params::{Arguments, Param, Params};
use crate::source::Database;
use crate::source::sqlite::{Sqlite, assumed_schema};

const MAX_SQL_LENGTH: usize = 20_000;

pub(super) fn params() -> Params {
    Params::of([(
        "sql",
        Param {
            max_length: Some(MAX_SQL_LENGTH),
            ..Param::text("One SELECT statement")
        },
    )])
}

pub(super) struct Sql {
    /// Reaches only `columns`.
    pub database: Database,
    columns: BTreeMap<String, Vec<String>>,
}

impl Sql {
    /// The tool, and what a model must know to use it.
    pub async fn new(
        source: &Database,
        columns: &BTreeMap<String, Vec<String>>,
        limits: &Limits,
    ) -> Result<(Self, String)> {
        // Snapshots may take long to load, and only `*` needs them now.
        let spelt_out =
            !source.stored().is_empty() && columns.values().flatten().all(|name| name != "*");
        let schema = if spelt_out {
            assumed_schema(columns)
        } else {
            source.schema().await?
        };
        let listed = schema.narrow(columns)?;
        let (tables, rows) = (listed.describe(), limits.rows);
        let (database, dialect) = match source {
            Database::Sqlite(sqlite) => (
                Database::Sqlite(Arc::new(Sqlite::new(sqlite.origin.clone(), Some(listed)))),
                "SQLite SELECT",
            ),
            Database::Postgres(postgres) => (
                Database::Postgres(Arc::new(postgres.restricted_to(&listed).await?)),
                "PostgreSQL SELECT (name the columns, not *)",
            ),
        };
        let note = format!(
            "Runs one {dialect}. It returns at most {rows} rows, so aggregate in SQL. Tables:\n{tables}"
        );
        Ok((
            Self {
                database,
                columns: columns.clone(),
            },
            note,
        ))
    }

    /// Compares `columns` with the snapshots or sheets, if they are there by now.
    pub async fn check(&self) -> Result<()> {
        if !self.database.stored().is_empty() && self.database.is_loaded() {
            self.database.schema().await?.narrow(&self.columns)?;
        }
        Ok(())
    }

    pub async fn run(&self, arguments: &Arguments, limits: &Limits) -> Result<ToolOutput> {
        self.database
            .select(
                &arguments.text("sql").unwrap_or_default(),
                &Arguments::default(),
                limits,
            )
            .await
    }
}
