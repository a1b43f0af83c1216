//! What every database engine provides.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use tabular::{QueryLimits, Table};

use super::memory::MemoryDatabase;
use super::schema::Schema;
use crate::age::Aged;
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
    ) -> Result<Aged<Table>>;

    /// The columns that `sql` would give. Nothing is run.
    async fn check(
        &self,
        sql: &str,
        arguments: &Arguments,
        limits: &QueryLimits,
    ) -> Result<Vec<String>>;

    async fn schema(&self) -> Result<Schema>;

    /// The same database for a model's own SQL, in which only `listed` can be read. It fails if that
    /// cannot be enforced.
    async fn restricted_to(&self, listed: &Schema) -> Result<Arc<dyn SqlDatabase>>;

    /// What a model must write. A `sql` tool's description has it after "Runs one".
    fn dialect(&self) -> &'static str;

    /// The snapshots or sheets that it reads. A database of the team's own has none.
    fn memory_parts(&self) -> &[Live<MemoryDatabase>] {
        &[]
    }

    fn is_in_memory(&self) -> bool {
        !self.memory_parts().is_empty()
    }

    /// Whether a query can start without waiting for a load.
    fn is_loaded(&self) -> bool {
        self.memory_parts().iter().all(Live::is_loaded)
    }
}
