//! Tells a server's supervisor that its tools should be listed again.

use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::Notify;

/// Requests for a fresh listing. The required ones are numbered, so that a caller can wait for its own.
#[derive(Default)]
pub struct RelistSignal {
    required: AtomicU64,
    wake: Notify,
}

impl RelistSignal {
    /// Asks for a listing, and holds calls back until it is done. Returns this request's number.
    pub fn require(&self) -> u64 {
        let number = self.required.fetch_add(1, Ordering::SeqCst) + 1;
        self.suggest();
        number
    }

    /// Asks for a listing while calls go on.
    pub fn suggest(&self) {
        self.wake.notify_one();
    }

    pub fn required_count(&self) -> u64 {
        self.required.load(Ordering::SeqCst)
    }

    /// Returns once a listing has been asked for.
    pub async fn wanted(&self) {
        self.wake.notified().await;
    }
}
