//! The audit as a file on disk: whether it is still the same file, and reading one without changing it.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tempfile::TempDir;

/// This byte of a SQLite file's header is 2 if it uses a write-ahead log, as every audit in use does.
const JOURNAL_MODE_BYTE: usize = 18;

/// The files that a connection has open. SQLite would go on writing to them after they were deleted or moved,
/// and a restart would find nothing.
pub(super) struct OpenFiles(Vec<(PathBuf, Option<u64>)>);

impl OpenFiles {
    pub fn of(database: &Path) -> Self {
        let with_inode = |path: PathBuf| {
            let inode = inode(&path);
            (path, inode)
        };
        Self(
            [database.to_owned(), log_of(database)]
                .map(with_inode)
                .into(),
        )
    }

    pub fn check(&self) -> Result<()> {
        for (path, opened) in &self.0 {
            ensure!(
                opened.is_none() || inode(path) == *opened,
                "{} was deleted, moved or replaced while in use; put it back, or restart",
                path.display()
            );
        }
        Ok(())
    }
}

pub(super) fn is_missing_or_empty(database: &Path) -> bool {
    !database.metadata().is_ok_and(|file| file.len() > 0)
}

/// Whether the file is a backup, or cannot be written.
pub(super) fn is_archive(database: &Path) -> Result<bool> {
    let can_write = |path: &Path| rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok();
    if !can_write(database) || !database.parent().is_some_and(can_write) {
        return Ok(true);
    }
    let mut header = [0; JOURNAL_MODE_BYTE + 1];
    File::open(database)?.read_exact(&mut header)?;
    Ok(header[JOURNAL_MODE_BYTE] != 2)
}

/// Whether some of what the file holds is still in its write-ahead log.
pub(super) fn has_log(database: &Path) -> bool {
    log_of(database).metadata().is_ok_and(|log| log.len() > 0)
}

/// A copy that may be migrated and indexed, in a folder that is deleted when it is dropped.
pub(super) fn scratch_copy(database: &Path) -> Result<(TempDir, PathBuf)> {
    let folder = tempfile::Builder::new()
        .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
        .tempdir()?;
    let copy = folder.path().join("audit.db");
    // `fs::copy` would carry over permissions that forbid writing.
    let copy_file =
        |from: &Path, to: &Path| std::io::copy(&mut File::open(from)?, &mut File::create(to)?);
    copy_file(database, &copy)?;
    if has_log(database) {
        copy_file(&log_of(database), &log_of(&copy))?;
    }
    Ok((folder, copy))
}

pub(super) fn log_of(database: &Path) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push("-wal");
    name.into()
}

fn inode(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|metadata| metadata.ino())
}
