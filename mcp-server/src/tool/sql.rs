//! The `sql` kind of tool: the model's own SELECT, over listed columns.

use std::sync::Arc;

use anyhow::Result;
use tabular::{QueryError, QueryLimits};

use super::output::ToolOutput;
use crate::config::ListedColumns;
use crate::mistake::Mistake;
use crate::params::{Arguments, Param, Params};
use crate::source::database::SqlDatabase;
use crate::source::sqlite::assumed_schema;

const MAX_SQL_LENGTH: usize = 20_000;

/// Runs the SQL that a model wrote.
pub(super) struct SqlTool {
    /// It reaches only `columns`.
    database: Arc<dyn SqlDatabase>,
    columns: ListedColumns,
}

pub(super) fn params() -> Params {
    let sql = Param {
        max_length: Some(MAX_SQL_LENGTH),
        ..Param::text("One SELECT statement")
    };
    Params::of([("sql", sql)])
}

impl SqlTool {
    /// The tool, and what a model must know to use it.
    pub async fn new(
        database: Arc<dyn SqlDatabase>,
        columns: &ListedColumns,
        limits: &QueryLimits,
    ) -> Result<(Self, String)> {
        // Snapshots may take long to load, so start-up waits for them only to learn what `*` means.
        let has_star = columns.values().flatten().any(|name| name == "*");
        let schema = if database.is_in_memory() && !has_star {
            assumed_schema(columns)
        } else {
            database.schema().await?
        };
        let listed = schema.narrow(columns)?;
        let note = format!(
            "Runs one {}. It returns at most {} rows, so aggregate in SQL. Tables:\n{}",
            database.dialect(),
            limits.rows,
            listed.describe()
        );
        let tool = Self {
            database: database.restricted_to(&listed).await?,
            columns: columns.clone(),
        };
        Ok((tool, note))
    }

    pub fn is_loaded(&self) -> bool {
        self.database.is_loaded()
    }

    /// Compares `columns` with the snapshots or sheets, if they have loaded.
    pub async fn check(&self) -> Result<()> {
        if self.database.is_in_memory() && self.is_loaded() {
            self.database.schema().await?.narrow(&self.columns)?;
        }
        Ok(())
    }

    pub async fn run(&self, arguments: &Arguments, limits: &QueryLimits) -> Result<ToolOutput> {
        let sql = arguments.text("sql").unwrap_or_default();
        let output = self
            .database
            .select(&sql, &Arguments::default(), limits)
            .await;
        output.map_err(|error| match error.downcast_ref() {
            Some(QueryError::Sql(_) | QueryError::Refused) => Mistake::of(error),
            _ => error,
        })
    }
}
