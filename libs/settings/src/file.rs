//! Writes a file that another process may be reading.

use std::fs::{
    File, {self},
};
use std::io::{
    Write, {self},
};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// Replaces a file in one step, so that nothing reads half of it. `mode` is its Unix permissions.
pub fn replace_file(path: &Path, text: &str, mode: u32) -> io::Result<()> {
    let draft = path.with_added_extension(std::process::id().to_string());
    let mut file = File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(mode)
        .open(&draft)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    fs::rename(draft, path)
}
