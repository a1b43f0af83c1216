//! Counts the calls to a model.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use harness::model::{Message, Model, ModelError, Prefix, Reply, WastedTokens};

/// Passes each call on. Its retries count as one.
pub struct CountedModel {
    inner: Arc<dyn Model>,
    calls: AtomicUsize,
}

impl CountedModel {
    pub fn new(inner: Arc<dyn Model>) -> Self {
        Self {
            inner,
            calls: AtomicUsize::new(0),
        }
    }

    /// How many there have been since this was last asked.
    pub fn take_count(&self) -> usize {
        self.calls.swap(0, Ordering::Relaxed)
    }
}

#[async_trait]
impl Model for CountedModel {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn context_tokens(&self) -> usize {
        self.inner.context_tokens()
    }

    fn max_tools(&self) -> usize {
        self.inner.max_tools()
    }

    async fn complete(
        &self,
        prefix: &Prefix,
        transcript: &[Message],
        wasted: &WastedTokens,
    ) -> Result<Reply, ModelError> {
        self.calls.fetch_add(1, Ordering::Relaxed);
        self.inner.complete(prefix, transcript, wasted).await
    }
}
