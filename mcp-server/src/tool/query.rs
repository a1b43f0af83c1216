//! `query`: fixed SQL with bound arguments.

use anyhow::{Context, Result, ensure};
use tabular::Limits;

use super::SourceRegistry;
use crate::age::ToolOutput;
use crate::config;
use crate::params::Arguments;
use crate::source::{Database, lexer};

pub(super) struct Query {
    pub database: Database,
    sql: String,
    /// The same question put to the snapshots' source, while they load.
    at_source: Option<(Database, String)>,
}

impl Query {
    pub fn new(
        config: &config::ToolConfig,
        database: &Database,
        registry: &SourceRegistry,
    ) -> Result<Self> {
        let sql = config.sql.clone().context("`sql` is missing")?;
        config.params.check_use(&lexer::parameters(&sql))?;
        let at_source = (registry.stand_in(config.snapshots.as_deref().unwrap_or_default(), &sql))
            .map(|(source, derived)| (source, config.source_sql.clone().unwrap_or(derived)));
        ensure!(
            config.source_sql.is_none() || at_source.is_some(),
            "`source_sql` needs `snapshots` of one database"
        );
        Ok(Self {
            database: database.clone(),
            sql,
            at_source,
        })
    }

    /// Its columns.
    pub async fn check(&self, nulls: &Arguments, limits: &Limits) -> Result<Vec<String>> {
        self.database.check(&self.sql, nulls, limits).await
    }

    pub async fn run(&self, arguments: &Arguments, limits: &Limits) -> Result<ToolOutput> {
        if let Some((source, sql)) = self
            .at_source
            .as_ref()
            .filter(|_| !self.database.is_loaded())
        {
            match source.select(sql, arguments, limits).await {
                Ok(answer) => return Ok(answer),
                Err(_) => tracing::warn!(
                    "a source could not answer for a snapshot that is loading; see `source_sql`"
                ),
            }
        }
        self.database.select(&self.sql, arguments, limits).await
    }
}
