//! One question's evidence. Heavy work on it moves to another thread, so that it holds up no other asker.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use offload::{Load, offload};
use parking_lot::Mutex;

use crate::evidence::Evidence;

/// Evidence that stays in place while it is worked on, so that work which is cut short loses none of it.
#[derive(Default)]
pub struct SharedEvidence {
    evidence: Arc<Mutex<Evidence>>,
    /// The size of the results in it.
    bytes: AtomicUsize,
}

impl SharedEvidence {
    /// Shares `tokens` among the next `results` that the model is shown.
    pub fn start_round(&self, tokens: usize, results: usize) {
        self.evidence.lock().start_round(tokens, results);
    }

    /// Cuts an error, or other text that is no data, to its share of the round.
    pub fn fit_text(&self, text: &str) -> String {
        self.evidence.lock().fit_text(text)
    }

    /// Runs `work`, which takes in results of this size.
    pub async fn add<T: Send + 'static>(
        &self,
        bytes: usize,
        work: impl FnOnce(&mut Evidence) -> T + Send + 'static,
    ) -> T {
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
        self.run(Load::of(bytes), work).await
    }

    /// Runs `work`, which checks a text of this size against all that is held.
    pub async fn check<T: Send + 'static>(
        &self,
        text_bytes: usize,
        work: impl FnOnce(&mut Evidence) -> T + Send + 'static,
    ) -> T {
        let bytes = self.bytes.load(Ordering::Relaxed) + text_bytes;
        self.run(Load::of(bytes).min(Load::Heavy), work).await
    }

    /// Runs `work`, which may take seconds however little is held.
    pub async fn query<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Evidence) -> T + Send + 'static,
    ) -> T {
        self.run(Load::Slow, work).await
    }

    async fn run<T: Send + 'static>(
        &self,
        load: Load,
        work: impl FnOnce(&mut Evidence) -> T + Send + 'static,
    ) -> T {
        let evidence = self.evidence.clone();
        offload(load, move || work(&mut evidence.lock())).await
    }
}
