//! Reads every row of something, to fill a snapshot or a search index.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use tabular::{QueryError, QueryLimits};

use crate::age::Aged;
use crate::config::{GetConfig, Interval};
use crate::found::FoundRows;
use crate::params::{Arguments, Params};
use crate::source::api::ApiRequest;
use crate::source::database::SqlDatabase;
use crate::source::memory::WATCH_EVERY;
use crate::source::{Source, lexer};

const DEFAULT_REFRESH: Duration = Duration::from_mins(5);
const LIMITS: QueryLimits = QueryLimits {
    time: Duration::from_mins(30),
    memory: 1 << 30,
    rows: 5_000_000,
    bytes: 512 << 20,
};

/// A query or an API's list that takes no arguments, and is read whole.
pub(crate) enum BulkRead {
    Sql(Arc<dyn SqlDatabase>, String),
    Api(Box<ApiRequest>),
}

impl BulkRead {
    pub fn new(source: &Source, sql: Option<&str>, get: Option<&GetConfig>) -> Result<Self> {
        let no_params = Params::default();
        match (sql, get) {
            (Some(sql), None) => {
                no_params.check_use(&lexer::parameters(sql))?;
                Ok(Self::Sql(source.database_for_loads()?, sql.to_owned()))
            }
            (None, Some(get)) => {
                let request = source.api()?.request(get)?;
                no_params.check_use(&request.parameters())?;
                Ok(Self::Api(Box::new(request)))
            }
            _ => bail!("give either `sql` or `get`"),
        }
    }

    /// What is made from snapshots or sheets follows them closely, since it costs nothing to look.
    pub fn refresh_interval(&self, configured: Option<Interval>) -> Duration {
        match configured {
            Some(Interval(interval)) => interval,
            None if self.reads_memory() => WATCH_EVERY,
            None => DEFAULT_REFRESH,
        }
    }

    /// The versions of the snapshots or sheets that it reads. None if it reads something else.
    pub async fn fingerprint(&self) -> Result<Option<Aged<String>>> {
        match self {
            Self::Sql(database, sql) if self.reads_memory() => {
                let version = database.memory_version().await?;
                Ok(Some(Aged {
                    value: version.stamp(),
                    age: version.age_for(sql),
                }))
            }
            _ => Ok(None),
        }
    }

    /// Fails where a tool would truncate, since every later result would be wrong without saying so.
    pub async fn fetch(&self) -> Result<FoundRows> {
        // Neither an API nor a connection that has gone silent keeps to the limit by itself.
        let found = tokio::time::timeout(LIMITS.time, self.read())
            .await
            .map_err(|_| QueryError::Time(LIMITS.time))??;
        ensure!(
            !found.table.truncated,
            "it has over {} rows, {} MiB or `max_pages` pages",
            LIMITS.rows,
            LIMITS.bytes >> 20
        );
        Ok(found)
    }

    async fn read(&self) -> Result<FoundRows> {
        let no_arguments = Arguments::default();
        match self {
            Self::Sql(database, sql) => database.select(sql, &no_arguments, &LIMITS).await,
            Self::Api(request) => request
                .fetch(&no_arguments, &LIMITS)
                .await
                .map(FoundRows::fresh),
        }
    }

    fn reads_memory(&self) -> bool {
        matches!(self, Self::Sql(database, _) if !database.memory_parts().is_empty())
    }
}
