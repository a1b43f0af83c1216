//! Notices that another program wants to write the database that a query is reading.

use std::ffi::c_int;
use std::ptr::null_mut;

use rusqlite::{Connection, ffi};

/// Looks at the locks on a connection's main file.
///
/// Without a write-ahead log, a writer cannot commit while anyone reads, and most give up after five seconds.
pub(crate) struct WriterWatch(*mut ffi::sqlite3_file);

// SAFETY: it is used only by the connection's progress handler, on whichever thread has the connection.
unsafe impl Send for WriterWatch {}

impl WriterWatch {
    /// None for a database in memory.
    ///
    /// # Safety
    ///
    /// The watch may be used only while `connection` is open and is running a statement on this thread.
    pub unsafe fn of(connection: &Connection) -> Option<Self> {
        if connection.path().is_none_or(str::is_empty) {
            return None;
        }
        let mut file: *mut ffi::sqlite3_file = null_mut();
        // SAFETY: this option takes a pointer to such a pointer, and fills it in.
        let status = unsafe {
            let destination = (&raw mut file).cast();
            ffi::sqlite3_file_control(
                connection.handle(),
                c"main".as_ptr(),
                ffi::SQLITE_FCNTL_FILE_POINTER,
                destination,
            )
        };
        (status == ffi::SQLITE_OK && !file.is_null()).then_some(Self(file))
    }

    pub fn is_writer_waiting(&self) -> bool {
        let mut is_reserved: c_int = 0;
        // SAFETY: the file lives as long as its connection, and SQLite is not using it during this call.
        unsafe {
            let methods = (*self.0).pMethods.as_ref();
            if let Some(check) = methods.and_then(|methods| methods.xCheckReservedLock) {
                check(self.0, &raw mut is_reserved);
            }
        }
        is_reserved != 0
    }
}
