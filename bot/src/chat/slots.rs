//! Bounds the calls that one platform's API gets at once, since each holds a descriptor.

use tokio::sync::{Semaphore, SemaphorePermit};

const MAX_POSTS: usize = 96;
const MAX_DIRECTORY_READS: usize = 48;
const MAX_URGENT_CALLS: usize = 32;

/// What a call is for. Each kind has its own slots, so that posts which hang hold up no new question.
#[derive(Clone, Copy)]
pub enum CallKind {
    /// Posting, and whatever else can wait.
    Post,
    /// Finding out who asks, and where.
    Directory,
    /// An acknowledgement, or another call that is of no use if it is late.
    Urgent,
}

/// The slots of one platform.
pub struct CallSlots {
    posts: Semaphore,
    directory: Semaphore,
    urgent: Semaphore,
}

impl CallSlots {
    pub const fn all_free() -> Self {
        Self {
            posts: Semaphore::const_new(MAX_POSTS),
            directory: Semaphore::const_new(MAX_DIRECTORY_READS),
            urgent: Semaphore::const_new(MAX_URGENT_CALLS),
        }
    }

    pub async fn acquire(&self, kind: CallKind) -> SemaphorePermit<'_> {
        let slots = match kind {
            CallKind::Post => &self.posts,
            CallKind::Directory => &self.directory,
            CallKind::Urgent => &self.urgent,
        };
        slots.acquire().await.expect("the slots are never closed")
    }
}
