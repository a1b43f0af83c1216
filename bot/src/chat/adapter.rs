//! A chat platform, as `serve` sees it.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use harness::Ticket;
use harness::platform::Platform;
use harness::question::Question;
use tokio_util::sync::CancellationToken;

use super::buttons::Button;

/// One chat platform: it takes questions in, and has their replies posted.
#[async_trait]
pub trait Adapter: Send + Sync {
    fn platform(&self) -> Platform;

    /// Whether a question asked now would arrive.
    fn is_ready(&self) -> bool;

    /// Takes questions until `stop`. It outlasts outages, and fails only on what an admin must fix.
    async fn listen(self: Arc<Self>, stop: CancellationToken) -> Result<()>;

    /// Finishes the reply to a question that another process dropped.
    fn resume(&self, ticket: Ticket);

    /// Posts the host's own Markdown in a channel, and says whether it is there.
    async fn announce(&self, channel: &str, markdown: &str, buttons: &[Button]) -> bool;

    /// Asks a question that no message carries, such as a schedule's. It fills in the facts of the asker's channel.
    async fn ask_in_channel(&self, question: Question) -> Result<()>;
}

pub fn for_platform(
    adapters: &[Arc<dyn Adapter>],
    platform: Platform,
) -> Option<&Arc<dyn Adapter>> {
    adapters
        .iter()
        .find(|adapter| adapter.platform() == platform)
}
