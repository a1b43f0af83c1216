//! A few connections, kept between calls.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{AcquireError, OwnedSemaphorePermit, Semaphore};

const MAX_CONNECTIONS: usize = 8;

/// Idle connections, and the slots that limit how many are in use. A connection that is not given back is
/// closed, so none is reused in the middle of a query.
pub(super) struct ConnectionPool<T> {
    idle: Mutex<Vec<T>>,
    slots: Arc<Semaphore>,
}

impl<T> ConnectionPool<T> {
    pub fn new() -> Self {
        Self {
            idle: Mutex::default(),
            slots: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
        }
    }

    /// Waits for the right to hold one connection.
    pub async fn slot(&self) -> Result<OwnedSemaphorePermit, AcquireError> {
        Arc::clone(&self.slots).acquire_owned().await
    }

    pub fn take(&self) -> Option<T> {
        self.idle.lock().pop()
    }

    /// Takes a connection that is usable, and closes all that are not.
    pub fn take_usable(&self, is_usable: impl Fn(&T) -> bool) -> Option<T> {
        let mut idle = self.idle.lock();
        idle.retain(is_usable);
        idle.pop()
    }

    pub fn give_back(&self, connection: T) {
        self.idle.lock().push(connection);
    }
}
