//! Bounds how many questions run at once, in such a way that one user cannot crowd out the rest.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

/// A semaphore that gives each freed slot to the next waiting user in rotation.
pub(super) struct FairSemaphore(Mutex<SlotState>);

struct SlotState {
    free: usize,
    /// The users who are waiting, next first.
    rota: VecDeque<String>,
    waiting: HashMap<String, VecDeque<oneshot::Sender<Slot>>>,
}

/// The right to run. Dropping it passes it on, unless it is empty.
pub(super) struct Slot(Option<Arc<FairSemaphore>>);

impl FairSemaphore {
    pub fn new(free: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new(SlotState {
            free,
            rota: VecDeque::new(),
            waiting: HashMap::new(),
        })))
    }

    pub async fn acquire(self: &Arc<Self>, user: String) -> Slot {
        let (sender, slot) = oneshot::channel();
        {
            let mut state = self.0.lock();
            if state.free > 0 {
                state.free -= 1;
                return Slot(Some(self.clone()));
            }
            if !state.waiting.contains_key(&user) {
                state.rota.push_back(user.clone());
            }
            state.waiting.entry(user).or_default().push_back(sender);
        }
        slot.await.unwrap_or(Slot(None))
    }

    /// The next in line. With nobody waiting, the slot becomes free.
    fn next(&self) -> Option<oneshot::Sender<Slot>> {
        let mut state = self.0.lock();
        let Some(user) = state.rota.pop_front() else {
            state.free += 1;
            return None;
        };
        let mut questions = state.waiting.remove(&user)?;
        let next = questions.pop_front();
        if !questions.is_empty() {
            state.rota.push_back(user.clone());
            state.waiting.insert(user, questions);
        }
        next
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let Some(semaphore) = self.0.take() else {
            return;
        };
        while let Some(next) = semaphore.next() {
            match next.send(Slot(Some(semaphore.clone()))) {
                Ok(()) => return,
                // That question has stopped waiting. The slot is emptied, so that its drop does not pass it on too.
                Err(mut unwanted) => unwanted.0 = None,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn users_alternate_and_a_cancelled_wait_loses_no_slot() {
        let semaphore = FairSemaphore::new(1);
        let mut running = semaphore.acquire("a".into()).now_or_never();
        let mut waiting: Vec<_> = ["a", "a", "a", "gone", "b"]
            .map(|user| (user, Box::pin(semaphore.acquire(user.into()))))
            .into();
        assert!(
            waiting
                .iter_mut()
                .all(|(_, wait)| wait.now_or_never().is_none())
        );
        waiting.retain(|(user, _)| *user != "gone");

        let mut order = String::new();
        while running.take().is_some() {
            waiting.retain_mut(|(user, wait)| {
                let Some(slot) = wait.now_or_never() else {
                    return true;
                };
                order.push_str(user);
                running = Some(slot);
                false
            });
        }
        assert_eq!((order.as_str(), semaphore.0.lock().free), ("abaa", 1));
    }
}
