//! The `sql` kind of tool: the model's own SELECT over listed tables, and `describe_NAME`, which tells of them.
//!
//! ```text
//! data.toml + database + dbt -> keeper -> TableSet -> description   (pinned in the lock)
//!                                             |-----> describe      (search + profile)
//!                                             '-----> query -> hints
//! ```

mod describe;
mod description;
mod hints;
mod keeper;
mod open_tables;
mod profile;
mod resolver;
mod search;
mod table_set;

use std::sync::Arc;

use anyhow::{Result, anyhow};
use tabular::{QueryError, QueryLimits};

pub(super) use self::describe::DescribeTool;
pub(super) use self::description::DescriptionContext;
pub(super) use self::keeper::TableKeeper;
pub(super) use self::resolver::TableSource;
use crate::found::FoundRows;
use crate::mistake::Mistake;
use crate::params::{Arguments, Param, Params};
use crate::source::lexer::{self, Mentions};

const MAX_SQL_LENGTH: usize = 20_000;

/// Runs the SQL that a model wrote.
pub(super) struct SqlTool {
    pub keeper: Arc<TableKeeper>,
}

impl SqlTool {
    pub fn params() -> Params {
        let sql = Param {
            max_length: Some(MAX_SQL_LENGTH),
            ..Param::text("One SELECT statement")
        };
        Params::of([("sql", sql)])
    }

    pub async fn run(&self, arguments: &Arguments, limits: &QueryLimits) -> Result<FoundRows> {
        let sql = arguments.text("sql").unwrap_or_default();
        if let Some(words) = words_to_describe(&sql) {
            return describe::by_words_or_names(&self.keeper, words, limits).await;
        }
        let mentions = Mentions::new(&sql);
        let tables = self.keeper.tables_for(&mentions).await?;
        match tables
            .database
            .select(&sql, &Arguments::default(), limits)
            .await
        {
            Ok(mut found) => {
                hints::add_nearest_values(&mut found, &sql, &tables, limits).await;
                Ok(found)
            }
            Err(error) => Err(self.explain(error, &sql).await),
        }
    }

    /// SQL that fails is the model's mistake, unless a table that it names has changed under the tool.
    async fn explain(&self, error: anyhow::Error, sql: &str) -> anyhow::Error {
        match error.downcast_ref() {
            Some(QueryError::Sql(_)) => {}
            Some(QueryError::Refused) => return Mistake::of(error),
            _ => return error,
        }
        let message = format!("{error:#}");
        // A check reads the whole schema, and no change in that could cause a syntax error.
        if !message.contains("syntax error")
            && let Some(fault) = self.keeper.fault_behind_error(&Mentions::new(sql)).await
        {
            return fault.into_error();
        }
        let hint = hints::after_error(&message, sql, &self.keeper.tables());
        Mistake::of(anyhow!("{message}{hint}"))
    }
}

/// What follows `DESCRIBE`. A host whose `allow` lacks `describe_NAME` has only this way to a large schema.
fn words_to_describe(sql: &str) -> Option<&str> {
    let (keyword, words) = lexer::without_ending(sql)
        .trim()
        .split_once(char::is_whitespace)?;
    keyword.eq_ignore_ascii_case("describe").then_some(words)
}
