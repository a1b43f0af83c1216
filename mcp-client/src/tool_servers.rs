//! What a question needs of the servers. Live servers provide it, and so can recorded results.

use std::sync::Arc;

use async_trait::async_trait;
use offload::MemoryShare;

use crate::catalog::Catalog;
use crate::gate::Permit;
use crate::result::{CallError, Output};

/// Where tools are listed and called.
#[async_trait]
pub trait ToolServers: Send + Sync {
    /// The same `Arc` until something changes.
    fn catalog(&self) -> Arc<Catalog>;

    /// The catalog, once every server has loaded and those that are down have had another try.
    async fn for_question(&self) -> Arc<Catalog> {
        self.catalog()
    }

    /// Makes the call. Dropping the future cancels it at the server.
    ///
    /// It waits while the process holds too many results, and adds its own to `memory`.
    async fn call(&self, permit: Permit, memory: &MemoryShare) -> Result<Output, CallError>;
}
