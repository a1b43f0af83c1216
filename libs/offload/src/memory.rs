//! One cap on the results that the process holds. Past it, questions wait before their next call.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio::sync::Notify;

/// In bytes of result as they arrived. With their tables and their records, they take about four times that.
const CAP: usize = 96 << 20;

static PROCESS: ResultMemory = ResultMemory::new(CAP);

/// The results that all questions hold.
struct ResultMemory {
    cap: usize,
    next_number: AtomicU64,
    held: Mutex<Held>,
    freed: Notify,
}

struct Held {
    total: usize,
    /// By the number of each share, so the oldest is first.
    shares: BTreeMap<u64, usize>,
}

/// One question's part of the process's results. Dropping it frees that part.
pub struct MemoryShare {
    memory: &'static ResultMemory,
    number: u64,
}

impl ResultMemory {
    const fn new(cap: usize) -> Self {
        Self {
            cap,
            next_number: AtomicU64::new(0),
            held: Mutex::new(Held {
                total: 0,
                shares: BTreeMap::new(),
            }),
            freed: Notify::const_new(),
        }
    }

    fn share(&'static self) -> MemoryShare {
        MemoryShare {
            memory: self,
            number: self.next_number.fetch_add(1, Ordering::Relaxed),
        }
    }
}

impl Default for MemoryShare {
    fn default() -> Self {
        PROCESS.share()
    }
}

impl MemoryShare {
    pub fn add(&self, bytes: usize) {
        let mut held = self.memory.held.lock();
        held.total += bytes;
        *held.shares.entry(self.number).or_default() += bytes;
    }

    /// The oldest holder always has room. Otherwise all of them could be waiting for each other.
    pub fn has_room(&self) -> bool {
        let held = self.memory.held.lock();
        held.total < self.memory.cap || held.shares.keys().next() == Some(&self.number)
    }

    pub async fn wait_for_room(&self) {
        loop {
            let freed = self.memory.freed.notified();
            if self.has_room() {
                return;
            }
            freed.await;
        }
    }
}

impl Drop for MemoryShare {
    fn drop(&mut self) {
        let mut held = self.memory.held.lock();
        if let Some(bytes) = held.shares.remove(&self.number) {
            held.total -= bytes;
            self.memory.freed.notify_waiters();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn past_the_cap_only_the_oldest_holder_goes_on() {
        static MEMORY: ResultMemory = ResultMemory::new(100);
        let [first, second, third] = [(); 3].map(|()| MEMORY.share());
        first.add(60);
        second.add(60);
        let mut waiting = Box::pin(third.wait_for_room());

        assert!(first.has_room() && !second.has_room());
        assert_eq!(waiting.as_mut().now_or_never(), None);
        drop(first);
        assert_eq!(waiting.now_or_never(), Some(()));
    }
}
