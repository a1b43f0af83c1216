//! What every database engine provides.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use tabular::QueryLimits;

use super::dialect::SqlDialect;
use super::listed_table::ListedTable;
use super::memory::{MemoryDatabase, MemoryVersion};
use super::schema::Schema;
use crate::found::FoundRows;
use crate::live::Live;
use crate::params::Arguments;

/// A database that can only be read. Each engine implements it, and itself refuses all but one SELECT.
///
/// A database that is down fails with [`Unreachable`](crate::Unreachable), so that start-up can go on
/// without it.
#[async_trait]
pub(crate) trait SqlDatabase: Send + Sync {
    /// Runs `sql` within `limits`, with each `:name` in it bound to the argument `name`.
    async fn select(
        &self,
        sql: &str,
        arguments: &Arguments,
        limits: &QueryLimits,
    ) -> Result<FoundRows>;

    /// The columns that `sql` would give. Nothing is run.
    async fn check(
        &self,
        sql: &str,
        arguments: &Arguments,
        limits: &QueryLimits,
    ) -> Result<Vec<String>>;

    async fn schema(&self) -> Result<Schema>;

    /// Fails if a model's SQL could not be kept to `listed`. Its advice names a role after `source_name`.
    async fn check_access(&self, _listed: &[Arc<ListedTable>], _source_name: &str) -> Result<()> {
        Ok(())
    }

    /// The same database for a model's own SQL, which sees only `listed`. It is safe while
    /// [`Self::check_access`] passes. `broken` names the tables that the tool lists too, and whose rules cannot be
    /// applied. A query of one fails.
    fn restricted_to(&self, listed: &[Arc<ListedTable>], broken: &[String])
    -> Arc<dyn SqlDatabase>;

    fn dialect(&self) -> SqlDialect;

    /// The snapshots or sheets that it reads. A database of the team's own has none.
    fn memory_parts(&self) -> &[Live<MemoryDatabase>] {
        &[]
    }

    /// Those parts as they are now.
    async fn memory_version(&self) -> Result<MemoryVersion> {
        MemoryVersion::of(self.memory_parts()).await
    }

    /// Whether a query can start without waiting for a load.
    fn is_loaded(&self) -> bool {
        self.memory_parts().iter().all(Live::is_loaded)
    }

    /// Whether some first load has yet to end, well or badly.
    fn is_loading(&self) -> bool {
        self.memory_parts().iter().any(Live::is_loading)
    }
}
