//! First come, first served, within each key.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

#[derive(Clone, Default)]
pub struct KeyedQueue(Arc<Mutex<HashMap<String, Vec<Arc<CancellationToken>>>>>);

/// Whoever was in the line first.
pub struct Predecessors(Vec<Arc<CancellationToken>>);

/// Holds up those who joined later, until it is dropped.
pub struct QueueGuard {
    lines: KeyedQueue,
    key: String,
    left: Arc<CancellationToken>,
}

impl KeyedQueue {
    /// Joining does not wait, so the order of joining is the order of the line.
    pub fn join(&self, key: &str) -> (Predecessors, QueueGuard) {
        let mut lines = self.0.lock();
        let line = lines.entry(key.to_owned()).or_default();
        let (ahead, left) = (
            Predecessors(line.clone()),
            Arc::new(CancellationToken::new()),
        );
        line.push(left.clone());
        (
            ahead,
            QueueGuard {
                lines: self.clone(),
                key: key.to_owned(),
                left,
            },
        )
    }
}

impl Predecessors {
    pub async fn done(&mut self) {
        while let Some(other) = self.0.pop() {
            other.cancelled().await;
        }
    }
}

impl QueueGuard {
    pub fn key(&self) -> &str {
        &self.key
    }
}

impl Drop for QueueGuard {
    fn drop(&mut self) {
        let mut lines = self.lines.0.lock();
        if let Some(line) = lines.get_mut(&self.key) {
            line.retain(|other| !Arc::ptr_eq(other, &self.left));
            if line.is_empty() {
                lines.remove(&self.key);
            }
        }
        self.left.cancel();
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn leaving_early_lets_nobody_jump_the_line() {
        let lines = KeyedQueue::default();
        let [(_, first), (_, second), (mut ahead, third)] = ["a"; 3].map(|key| lines.join(key));
        assert!(lines.join("b").0.done().now_or_never().is_some());

        drop(second);
        let mut waiting = Box::pin(ahead.done());
        assert!(waiting.as_mut().now_or_never().is_none());
        drop(first);
        assert!(waiting.now_or_never().is_some());
        drop(third);
        assert!(lines.0.lock().is_empty());
    }
}
