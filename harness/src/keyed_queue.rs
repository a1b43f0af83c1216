//! First come, first served, within each key.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// One queue for each key. Each member has a token, which is cancelled when it leaves.
#[derive(Clone, Default)]
pub struct KeyedQueue(Arc<Mutex<HashMap<String, Vec<Arc<CancellationToken>>>>>);

/// Those who were already in the queue when someone joined it.
pub struct Predecessors(Vec<Arc<CancellationToken>>);

/// Holds up those who joined later, until it is dropped.
pub struct QueueGuard {
    queue: KeyedQueue,
    key: String,
    has_left: Arc<CancellationToken>,
}

impl KeyedQueue {
    /// Joining does not wait, so the order of the calls is the order of the queue.
    pub fn join(&self, key: &str) -> (Predecessors, QueueGuard) {
        let mut by_key = self.0.lock();
        let members = by_key.entry(key.to_owned()).or_default();
        let predecessors = Predecessors(members.clone());
        let has_left = Arc::new(CancellationToken::new());
        members.push(has_left.clone());
        let guard = QueueGuard {
            queue: self.clone(),
            key: key.to_owned(),
            has_left,
        };
        (predecessors, guard)
    }
}

impl Predecessors {
    /// Returns once all of them have left. If the wait is cut short, the next goes on from there.
    pub async fn done(&mut self) {
        while let Some(other) = self.0.last() {
            other.cancelled().await;
            self.0.pop();
        }
    }
}

impl Drop for QueueGuard {
    fn drop(&mut self) {
        let mut by_key = self.queue.0.lock();
        if let Some(members) = by_key.get_mut(&self.key) {
            members.retain(|other| !Arc::ptr_eq(other, &self.has_left));
            if members.is_empty() {
                by_key.remove(&self.key);
            }
        }
        self.has_left.cancel();
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_wait_that_is_cut_short_forgets_nobody() {
        let queue = KeyedQueue::default();
        let [(_, _first), (mut ahead, _second)] = ["a"; 2].map(|key| queue.join(key));

        assert!(ahead.done().now_or_never().is_none());
        assert!(ahead.done().now_or_never().is_none());
    }

    #[test]
    fn leaving_early_lets_nobody_jump_the_line() {
        let queue = KeyedQueue::default();
        let [(_, first), (_, second), (mut ahead, third)] = ["a"; 3].map(|key| queue.join(key));
        assert!(queue.join("b").0.done().now_or_never().is_some());

        drop(second);
        let mut waiting = Box::pin(ahead.done());
        assert!(waiting.as_mut().now_or_never().is_none());
        drop(first);
        assert!(waiting.now_or_never().is_some());
        drop(third);
        assert!(queue.0.lock().is_empty());
    }
}
