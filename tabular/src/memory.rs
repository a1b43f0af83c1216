//! A memory cap for one query.
//!
//! SQLite's own heap limit is process-wide, so a greedy query would make the audit log's writes fail.
//! Its allocator is wrapped instead, and charges only the thread that runs the query.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

use rusqlite::ffi;

/// SQLite's own allocator. It is set only if the wrapper has taken its place.
static ORIGINAL: OnceLock<SqliteAllocator> = OnceLock::new();

thread_local! {
    /// What is left of the budget that this thread is being charged to, if any.
    static BYTES_LEFT: Cell<Option<i64>> = const { Cell::new(None) };
}

/// The bytes that SQLite may still allocate for one query.
pub(crate) struct MemoryBudget {
    bytes_left: i64,
}

/// SQLite did not take the wrapped allocator, so nothing would enforce a budget.
#[derive(Debug, thiserror::Error)]
#[error(
    "no query can run, since the memory cap could not be installed in SQLite when the program started"
)]
pub(crate) struct NoMemoryCap;

struct SqliteAllocator {
    malloc: unsafe extern "C" fn(c_int) -> *mut c_void,
    free: unsafe extern "C" fn(*mut c_void),
    realloc: unsafe extern "C" fn(*mut c_void, c_int) -> *mut c_void,
    size: unsafe extern "C" fn(*mut c_void) -> c_int,
}

impl MemoryBudget {
    pub(crate) fn new(bytes: usize) -> Result<Self, NoMemoryCap> {
        if ORIGINAL.get().is_none() {
            return Err(NoMemoryCap);
        }
        Ok(Self {
            bytes_left: i64::try_from(bytes).unwrap_or(i64::MAX),
        })
    }

    /// Runs `work`, in which SQLite is out of memory once the budget is spent.
    pub(crate) fn charge<T>(&mut self, work: impl FnOnce() -> T) -> T {
        BYTES_LEFT.set(Some(self.bytes_left));
        let result = work();
        self.bytes_left = BYTES_LEFT.take().unwrap_or(0);
        result
    }
}

// SQLite takes an allocator only before its first use, which may be by another crate. So this runs
// before `main`.
ctor::declarative::ctor! {
    #[ctor(unsafe)]
    fn install() {
        // SAFETY: no other thread runs yet, and SQLite allocates nothing before `ORIGINAL` is set.
        if let Some(original) = unsafe { wrap_allocator() } {
            ORIGINAL.get_or_init(|| original);
        }
    }
}

/// Puts the charging functions in place of SQLite's own, which it returns. None if SQLite refuses.
///
/// # Safety
///
/// No other thread may be starting SQLite, and the result must be in [`ORIGINAL`] before SQLite is used.
unsafe fn wrap_allocator() -> Option<SqliteAllocator> {
    // SAFETY: each field is a pointer or an optional function, for which zero is valid.
    let mut methods: ffi::sqlite3_mem_methods = unsafe { std::mem::zeroed() };
    // SAFETY: this option takes a pointer to such a struct, and fills it in.
    let status = unsafe { ffi::sqlite3_config(ffi::SQLITE_CONFIG_GETMALLOC, &raw mut methods) };
    if status != ffi::SQLITE_OK {
        return None;
    }
    let original = SqliteAllocator {
        malloc: methods.xMalloc?,
        free: methods.xFree?,
        realloc: methods.xRealloc?,
        size: methods.xSize?,
    };
    methods.xMalloc = Some(charged_malloc);
    methods.xFree = Some(charged_free);
    methods.xRealloc = Some(charged_realloc);
    // SAFETY: this option takes a pointer to such a struct, and copies it.
    let status = unsafe { ffi::sqlite3_config(ffi::SQLITE_CONFIG_MALLOC, &raw const methods) };
    if status != ffi::SQLITE_OK {
        return None;
    }
    Some(original)
}

/// Takes `bytes` from this thread's budget, or gives them back if negative, and says whether they fit.
/// `bytes` is a function so that a thread without a budget does not pay for working it out.
fn try_spend(bytes: impl FnOnce() -> c_int) -> bool {
    let Some(left) = BYTES_LEFT.get() else {
        return true;
    };
    let left = left.saturating_sub(bytes().into());
    if left < 0 {
        return false;
    }
    BYTES_LEFT.set(Some(left));
    true
}

unsafe extern "C" fn charged_malloc(bytes: c_int) -> *mut c_void {
    let Some(original) = ORIGINAL.get() else {
        return null_mut();
    };
    if !try_spend(|| bytes) {
        return null_mut();
    }
    // SAFETY: SQLite's own allocator gets the arguments that SQLite meant for it.
    unsafe { (original.malloc)(bytes) }
}

unsafe extern "C" fn charged_free(block: *mut c_void) {
    let Some(original) = ORIGINAL.get() else {
        return;
    };
    // SAFETY: `block` is live, and came from the same allocator.
    unsafe {
        try_spend(|| -(original.size)(block));
        (original.free)(block);
    }
}

unsafe extern "C" fn charged_realloc(block: *mut c_void, bytes: c_int) -> *mut c_void {
    let Some(original) = ORIGINAL.get() else {
        return null_mut();
    };
    // SAFETY: `block` is live, and came from the same allocator.
    unsafe {
        if !try_spend(|| bytes - (original.size)(block)) {
            return null_mut();
        }
        (original.realloc)(block, bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_by_sqlite_is_noticed() {
        let _in_use = crate::in_memory().unwrap();
        // SAFETY: SQLite has started, so it refuses and changes nothing.
        assert!(unsafe { wrap_allocator() }.is_none());
    }
}
