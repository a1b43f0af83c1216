//! A memory cap for one query.
//!
//! SQLite's own heap limit is process-wide, so a greedy query would make the audit log's writes fail.
//! Its allocator is wrapped instead, and charges only the thread that runs the query.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

use rusqlite::ffi;

/// The bytes that SQLite may still allocate for one query.
pub(crate) struct Budget(i64);

impl Budget {
    pub(crate) fn new(bytes: usize) -> Self {
        Self(i64::try_from(bytes).unwrap_or(i64::MAX))
    }

    /// Runs `work`, in which SQLite is out of memory once the budget is spent.
    pub(crate) fn charge<T>(&mut self, work: impl FnOnce() -> T) -> T {
        LEFT.set(Some(self.0));
        let result = work();
        self.0 = LEFT.take().unwrap_or(0);
        result
    }
}

thread_local!(static LEFT: Cell<Option<i64>> = const { Cell::new(None) });

struct Allocator {
    malloc: unsafe extern "C" fn(c_int) -> *mut c_void,
    free: unsafe extern "C" fn(*mut c_void),
    realloc: unsafe extern "C" fn(*mut c_void, c_int) -> *mut c_void,
    size: unsafe extern "C" fn(*mut c_void) -> c_int,
}

static INNER: OnceLock<Allocator> = OnceLock::new();

// SQLite takes an allocator only before its first use, which may be another crate's: so before `main`.
#[used]
#[cfg_attr(
    target_vendor = "apple",
    unsafe(link_section = "__DATA,__mod_init_func")
)]
#[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
#[cfg_attr(
    not(any(target_vendor = "apple", windows)),
    unsafe(link_section = ".init_array")
)]
static INSTALL: extern "C" fn() = install;

extern "C" fn install() {
    // SAFETY: no other thread runs yet, all-zero methods are valid, and SQLite copies the struct.
    unsafe {
        let mut methods: ffi::sqlite3_mem_methods = std::mem::zeroed();
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_GETMALLOC, &raw mut methods);
        if let (Some(malloc), Some(free), Some(realloc), Some(size)) = (
            methods.xMalloc,
            methods.xFree,
            methods.xRealloc,
            methods.xSize,
        ) {
            INNER.get_or_init(|| Allocator {
                malloc,
                free,
                realloc,
                size,
            });
            methods.xMalloc = Some(charged_malloc);
            methods.xFree = Some(charged_free);
            methods.xRealloc = Some(charged_realloc);
            ffi::sqlite3_config(ffi::SQLITE_CONFIG_MALLOC, &raw const methods);
        }
    }
}

/// Takes `bytes` from this thread's budget if it has one, or gives them back if negative.
fn afford(bytes: impl FnOnce() -> c_int) -> bool {
    let Some(left) = LEFT.get() else { return true };
    let left = left.saturating_sub(bytes().into());
    if left >= 0 {
        LEFT.set(Some(left));
    }
    left >= 0
}

unsafe extern "C" fn charged_malloc(bytes: c_int) -> *mut c_void {
    // SAFETY: SQLite's own allocator gets the arguments that SQLite meant for it.
    INNER
        .get()
        .filter(|_| afford(|| bytes))
        .map_or(null_mut(), |inner| unsafe { (inner.malloc)(bytes) })
}

unsafe extern "C" fn charged_free(block: *mut c_void) {
    let Some(inner) = INNER.get() else { return };
    // SAFETY: `block` is live, and came from the same allocator.
    unsafe {
        afford(|| -(inner.size)(block));
        (inner.free)(block);
    }
}

unsafe extern "C" fn charged_realloc(block: *mut c_void, bytes: c_int) -> *mut c_void {
    let Some(inner) = INNER.get() else {
        return null_mut();
    };
    // SAFETY: `block` is live, and came from the same allocator.
    unsafe {
        if afford(|| bytes - (inner.size)(block)) {
            (inner.realloc)(block, bytes)
        } else {
            null_mut()
        }
    }
}
