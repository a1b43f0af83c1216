//! A few connections, kept between calls. One that is not given back is closed, so none is reused mid-query.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{AcquireError, OwnedSemaphorePermit, Semaphore};

const CONNECTIONS: usize = 8;

pub(super) struct Pool<T> {
    pub idle: Mutex<Vec<T>>,
    slots: Arc<Semaphore>,
}

impl<T> Pool<T> {
    pub fn new() -> Self {
        Self {
            idle: Mutex::default(),
            slots: Arc::new(Semaphore::new(CONNECTIONS)),
        }
    }

    /// The right to hold one connection.
    pub async fn slot(&self) -> Result<OwnedSemaphorePermit, AcquireError> {
        Arc::clone(&self.slots).acquire_owned().await
    }

    pub fn take(&self) -> Option<T> {
        self.idle.lock().pop()
    }

    pub fn give_back(&self, connection: T) {
        self.idle.lock().push(connection);
    }
}
