//! Stands in for the servers, with the results that a case recorded.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use mcp_client::{CallError, Catalog, Output, Permit, ToolServers};
use parking_lot::Mutex;

use super::case::Case;
use crate::config::Config;

/// Offers the lock's tools, and answers each call from the case that is being tried. It contacts nothing.
pub struct RecordedServers {
    catalog: Arc<Catalog>,
    current: Arc<Mutex<Case>>,
}

impl RecordedServers {
    pub fn new(config: &Config, current: Arc<Mutex<Case>>) -> Result<Self> {
        Ok(Self {
            catalog: mcp_client::pinned_catalog(&config.servers, config.home())?,
            current,
        })
    }
}

#[async_trait]
impl ToolServers for RecordedServers {
    fn catalog(&self) -> Arc<Catalog> {
        self.catalog.clone()
    }

    async fn call(&self, permit: Permit, _: &offload::MemoryShare) -> Result<Output, CallError> {
        self.current
            .lock()
            .replay(&permit.tool().id(), &permit.arguments().clone().into())
    }
}
