//! Keeps work on large results off the threads that serve other askers.

use std::sync::LazyLock;
use std::thread::available_parallelism;

use tokio::sync::Semaphore;
use tokio::task::{JoinError, spawn_blocking};
use tokio_util::task::AbortOnDropHandle;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Load {
    /// Quicker done than handed to another thread.
    Light,
    Heavy,
    /// Heavy, and it takes much memory.
    Huge,
}

/// Parsed JSON is many times the size of its text, so huge results take turns, and leave one core to the rest.
static HUGE_TURNS: LazyLock<Semaphore> = LazyLock::new(|| {
    Semaphore::new(
        available_parallelism()
            .map_or(1, |cores| cores.get() - 1)
            .clamp(1, 4),
    )
});

impl Load {
    /// The load of parsing this many bytes.
    pub fn of(bytes: usize) -> Self {
        match bytes >> 10 {
            ..64 => Self::Light,
            64..2048 => Self::Heavy,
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
    if load == Load::Light {
        return work();
    }
    let done = if load == Load::Huge {
        // A task of its own takes the turn. The caller may not be polled when it comes, and would hold up the rest.
        let in_turn = async {
            let turn = HUGE_TURNS.acquire().await;
            spawn_blocking(move || (work(), turn).0).await
        };
        AbortOnDropHandle::new(tokio::spawn(in_turn))
            .await
            .flatten()
    } else {
        spawn_blocking(work).await
    };
    match done.map_err(JoinError::try_into_panic) {
        Ok(output) => output,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and takes this task with it.
        Err(Err(_)) => std::future::pending().await,
    }
}
