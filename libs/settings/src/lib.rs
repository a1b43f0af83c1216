//! What every file of settings needs: lengths of time as admins write them, and safe replacement.

mod duration;
mod file;

pub use duration::{duration, optional_duration, parse_duration};
pub use file::replace_file;
