//! Keeps work on large results off the threads that serve other askers, and their memory under one cap.

mod memory;

use std::sync::LazyLock;
use std::thread::available_parallelism;

pub use memory::MemoryShare;
use tokio::sync::Semaphore;
use tokio::task::{JoinError, spawn_blocking};
use tokio_util::task::AbortOnDropHandle;

const HEAVY_BYTES: usize = 64 << 10;
const HUGE_BYTES: usize = 2 << 20;
const MAX_AT_ONCE: usize = 4;

/// How much a piece of work would hold up other askers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Load {
    /// Quicker done than handed to another thread.
    Light,
    Heavy,
    /// Heavy, and it takes much memory.
    Huge,
    /// It may take seconds, however little it is given.
    Slow,
}

/// Parsed JSON is many times the size of its text, so few large results are worked on at once.
static HEAVY_SLOTS: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(cores().clamp(2, MAX_AT_ONCE)));
/// One core is left for everyone else.
static HUGE_SLOTS: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new((cores() - 1).clamp(1, MAX_AT_ONCE)));
static SLOW_SLOTS: Semaphore = Semaphore::const_new(MAX_AT_ONCE);

impl Load {
    /// The load of parsing this many bytes.
    pub fn of(bytes: usize) -> Self {
        match bytes {
            ..HEAVY_BYTES => Self::Light,
            HEAVY_BYTES..HUGE_BYTES => Self::Heavy,
            _ => Self::Huge,
        }
    }

    /// The load of one pass over this many bytes, which builds nothing.
    pub fn of_scanning(bytes: usize) -> Self {
        Self::of(bytes / 4).min(Self::Heavy)
    }
}

/// Runs `work` where it holds up nobody else. A panic in it is the caller's.
pub async fn offload<T: Send + 'static>(
    load: Load,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    let slots = match load {
        Load::Light => return work(),
        Load::Heavy => &*HEAVY_SLOTS,
        Load::Huge => &*HUGE_SLOTS,
        Load::Slow => &SLOW_SLOTS,
    };
    // A task of its own waits for the slot. If the caller did, and was not being polled when the
    // slot came, everyone behind it would wait too.
    let done = AbortOnDropHandle::new(tokio::spawn(in_slot(slots, work)))
        .await
        .flatten();
    match done.map_err(JoinError::try_into_panic) {
        Ok(output) => output,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and takes this task with it.
        Err(Err(_)) => std::future::pending().await,
    }
}

fn cores() -> usize {
    available_parallelism().map_or(1, usize::from)
}

async fn in_slot<T: Send + 'static>(
    slots: &'static Semaphore,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, JoinError> {
    let slot = slots.acquire().await;
    // The work goes on if this task is aborted, so it is the work that holds the slot.
    spawn_blocking(move || {
        let _slot = slot;
        work()
    })
    .await
}
