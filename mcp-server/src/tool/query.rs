//! The `query` kind of tool: fixed SQL with bound arguments.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use tabular::QueryLimits;

use super::registry::{FallbackQuery, SourceRegistry};
use crate::config::ToolConfig;
use crate::found::FoundRows;
use crate::params::Arguments;
use crate::source::database::SqlDatabase;
use crate::source::lexer;

/// Runs the SQL that the admin wrote.
pub(super) struct QueryTool {
    database: Arc<dyn SqlDatabase>,
    sql: String,
    fallback: Option<FallbackQuery>,
}

impl QueryTool {
    pub fn new(
        config: &ToolConfig,
        database: Arc<dyn SqlDatabase>,
        registry: &SourceRegistry,
    ) -> Result<Self> {
        let sql = config.sql.clone().context("`sql` is missing")?;
        config.params.check_use(&lexer::parameters(&sql))?;
        let snapshots = config.snapshots.as_deref().unwrap_or_default();
        let mut fallback = registry.fallback(snapshots, &sql);
        if let Some(source_sql) = &config.source_sql {
            let Some(fallback) = &mut fallback else {
                bail!("`source_sql` needs `snapshots` of one database");
            };
            fallback.sql = source_sql.clone();
        } else if depends_on_the_engine(&sql) {
            fallback =
                fallback.filter(|fallback| fallback.database.dialect() == database.dialect());
        }
        Ok(Self {
            database,
            sql,
            fallback,
        })
    }

    pub fn is_loaded(&self) -> bool {
        self.database.is_loaded()
    }

    pub fn is_loading(&self) -> bool {
        self.database.is_loading()
    }

    /// The columns that it would give. Nothing is run.
    pub async fn columns(
        &self,
        arguments: &Arguments,
        limits: &QueryLimits,
    ) -> Result<Vec<String>> {
        self.database.check(&self.sql, arguments, limits).await
    }

    pub async fn run(&self, arguments: &Arguments, limits: &QueryLimits) -> Result<FoundRows> {
        if let Some(FallbackQuery { database, sql }) = &self.fallback
            && !self.is_loaded()
        {
            match database.select(sql, arguments, limits).await {
                Ok(output) => return Ok(output),
                Err(_) => tracing::warn!(
                    "a source could not answer for a snapshot that is loading; see `source_sql`"
                ),
            }
        }
        self.database.select(&self.sql, arguments, limits).await
    }
}

/// Engines differ in whether LIKE minds case, and in how text and NULL sort, which decides what a LIMIT keeps.
fn depends_on_the_engine(sql: &str) -> bool {
    lexer::tokens(sql).any(|(_, word)| {
        ["like", "limit"]
            .iter()
            .any(|keyword| word.eq_ignore_ascii_case(keyword))
    })
}
