//! Waiting for conditions, so that no test depends on how fast the machine is.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use tokio::sync::watch;

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The first value that `probe` finds. `TEST_PATIENCE=5` makes it give up after 5 s.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let seconds = std::env::var("TEST_PATIENCE")
        .ok()
        .and_then(|seconds| seconds.parse().ok());
    let start = Instant::now();
    let patience = seconds.map_or(PATIENCE, Duration::from_secs);
    loop {
        let probed_at = Instant::now();
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < patience, "gave up waiting for {what}");
        // A costly probe, such as one that starts a process, must leave the bot some CPU.
        std::thread::sleep(
            (probed_at.elapsed() * 2).clamp(Duration::from_millis(5), Duration::from_millis(500)),
        );
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

/// Keeps requests waiting until it is released.
#[derive(Clone, Debug, Default)]
pub struct Hold {
    released: watch::Sender<bool>,
    arrived: Arc<AtomicUsize>,
}

impl Hold {
    pub fn release(&self) {
        self.released.send_replace(true);
    }

    /// How many requests have reached it so far.
    pub fn arrived(&self) -> usize {
        self.arrived.load(Ordering::SeqCst)
    }

    #[track_caller]
    pub fn wait_for(&self, requests: usize) {
        until(&format!("{requests} held requests"), || {
            self.arrived() >= requests
        });
    }

    pub(crate) async fn pass(&self) {
        self.arrived.fetch_add(1, Ordering::SeqCst);
        let _ = self
            .released
            .subscribe()
            .wait_for(|released| *released)
            .await;
    }
}
