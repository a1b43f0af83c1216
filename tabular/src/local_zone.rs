//! The time zone that SQLite calls `'localtime'`.
//!
//! SQLite asks the C library, which knows only the machine's zone, and falls back to UTC without a word where the
//! machine has no zone files. So it is given a function of ours to ask.

use std::ffi::{c_int, c_void};
use std::sync::Once;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use parking_lot::RwLock;
use rusqlite::ffi;

/// Tells SQLite to call the function that comes with it in place of `localtime_r`.
const USE_OWN_FUNCTION: c_int = 2;
/// The C library counts years from this one.
const FIRST_YEAR: c_int = 1900;

static ZONE: RwLock<TimeZone> = RwLock::new(TimeZone::UTC);

/// Makes `zone` the local time of every SQLite query in this process.
pub fn set_local_zone(zone: TimeZone) {
    static INSTALL: Once = Once::new();
    *ZONE.write() = zone;
    INSTALL.call_once(|| {
        let function: unsafe extern "C" fn(*const c_void, *mut c_void) -> c_int = local_time;
        // SAFETY: these are the arguments that SQLite reads for this operation, and the function lasts for ever.
        unsafe {
            ffi::sqlite3_test_control(
                ffi::SQLITE_TESTCTRL_LOCALTIME_FAULT,
                USE_OWN_FUNCTION,
                function,
            );
        }
    });
}

/// Writes the local date and time of a `time_t` into a `tm`. It returns 0 if it could.
unsafe extern "C" fn local_time(seconds: *const c_void, fields: *mut c_void) -> c_int {
    // SAFETY: SQLite passes a `time_t` to read.
    let seconds = unsafe { *seconds.cast::<libc::time_t>() };
    // SAFETY: SQLite passes a zeroed `tm` to fill.
    let fields = unsafe { &mut *fields.cast::<libc::tm>() };
    let Ok(time) = Timestamp::from_second(seconds) else {
        return 1;
    };
    let local = ZONE.read().to_datetime(time);
    fields.tm_year = c_int::from(local.year()) - FIRST_YEAR;
    fields.tm_mon = c_int::from(local.month()) - 1;
    fields.tm_mday = local.day().into();
    fields.tm_hour = local.hour().into();
    fields.tm_min = local.minute().into();
    fields.tm_sec = local.second().into();
    0
}
