//! A CSV file, or a folder of them. Each is a table with the file's name, and a bad one spoils no other.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use tabular::sheet::{FileFormat, Sheet, SheetError, SheetOptions};

use super::memory::MemoryDatabase;
use crate::age::{Age, Aged};
use crate::fault::ToolFault;
use crate::live::Loader;

const MAX_FILE_MIB: u64 = 256;

/// Reads the sheets of one `csv:` source.
#[derive(Clone)]
pub(super) struct SheetLoader {
    path: PathBuf,
    options: SheetOptions,
    last_load: Arc<Mutex<Option<SheetLoad>>>,
}

/// One load, kept so that the next reads only the files that have changed.
struct SheetLoad {
    database: MemoryDatabase,
    stamps: HashMap<PathBuf, SheetStamp>,
}

/// What changes when a file is written, replaced or made readable.
#[derive(Clone, Debug, PartialEq)]
struct SheetStamp {
    bytes: u64,
    modified: SystemTime,
    permissions: fs::Permissions,
}

impl Loader for SheetLoader {
    type Value = MemoryDatabase;

    async fn fingerprint(&self) -> Result<Option<Aged<String>>> {
        Ok(Some(Aged::fresh(format!("{:?}", self.files()?))))
    }

    async fn load(&self) -> Result<Aged<MemoryDatabase>> {
        let loader = self.clone();
        tokio::task::spawn_blocking(move || loader.read_all().map(Aged::fresh)).await?
    }
}

impl SheetLoader {
    pub fn new(path: PathBuf, options: SheetOptions) -> Self {
        Self {
            path,
            options,
            last_load: Arc::default(),
        }
    }

    fn files(&self) -> Result<Vec<(PathBuf, SheetStamp)>> {
        let mut paths = Vec::new();
        if self.path.is_file() {
            paths.push(self.path.clone());
        } else {
            let entries =
                fs::read_dir(&self.path).with_context(|| self.path.display().to_string())?;
            paths.extend(
                entries
                    .flatten()
                    .map(|entry| entry.path())
                    .filter(|file| is_sheet(file)),
            );
            paths.sort();
        }
        ensure!(
            !paths.is_empty(),
            "{} holds no .csv or .tsv file",
            self.path.display()
        );
        let mut files = Vec::new();
        for path in paths {
            let metadata = fs::metadata(&path)?;
            let stamp = SheetStamp {
                bytes: metadata.len(),
                modified: metadata.modified()?,
                permissions: metadata.permissions(),
            };
            files.push((path, stamp));
        }
        Ok(files)
    }

    fn read_all(&self) -> Result<MemoryDatabase> {
        let mut last_load = self.last_load.lock();
        let mut database = MemoryDatabase::new()?;
        let files = self.files()?;
        for (file, stamp) in &files {
            self.add_file(&mut database, file, stamp, last_load.as_ref())?;
        }
        *last_load = Some(SheetLoad {
            database: database.clone(),
            stamps: files.into_iter().collect(),
        });
        Ok(database)
    }

    /// A file that is unchanged, or has become unreadable, keeps the table that it had.
    fn add_file(
        &self,
        database: &mut MemoryDatabase,
        file: &Path,
        stamp: &SheetStamp,
        last_load: Option<&SheetLoad>,
    ) -> Result<()> {
        let name = file
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        ensure!(
            database.table(&name).is_none(),
            "two files would both be the table `{name}`; rename one"
        );
        let mut fault = None;
        if let Some(last_load) = last_load.filter(|load| load.stamps.get(file) == Some(stamp)) {
            let known = last_load
                .database
                .unreadable
                .iter()
                .find(|(table, _)| *table == name);
            database.unreadable.extend(known.cloned());
        } else if let Err(error) = self.read_into(database, file, &name, stamp) {
            fault = Some(unreadable(file, &error));
        } else {
            return Ok(());
        }

        let earlier = last_load.map(|load| &load.database);
        if let Some(earlier) = earlier
            && let Some(table) = earlier.table(&name)
        {
            let mut table = table.clone();
            if fault.is_some() {
                table.stale_age.get_or_insert(Age {
                    refresh_failed: true,
                    ..Age::now()
                });
            }
            database.copy_table(earlier, table)?;
        } else if let Some(fault) = fault {
            database.unreadable.push((name, fault));
        }
        Ok(())
    }

    fn read_into(
        &self,
        database: &mut MemoryDatabase,
        file: &Path,
        name: &str,
        stamp: &SheetStamp,
    ) -> Result<()> {
        ensure!(
            stamp.bytes <= MAX_FILE_MIB << 20,
            "it is over {MAX_FILE_MIB} MiB"
        );
        let bytes = fs::read(file)?;
        for text in FileFormat::Delimited.sheets(&bytes, &self.options)? {
            let sheet = Sheet::read(text, &self.options)?;
            for note in &sheet.notes {
                tracing::warn!("{}: {note}", file.display());
            }
            database.add_sheet(name, &sheet)?;
        }
        Ok(())
    }
}

/// Logs the cause. A caller is told only the file and the line, since the rest may quote a column that is not listed.
fn unreadable(file: &Path, error: &anyhow::Error) -> ToolFault {
    let for_admin = format!("{} could not be loaded: {error:#}", file.display());
    tracing::warn!("{for_admin}");
    let mut summary = format!(
        "{} could not be loaded",
        file.file_name().unwrap_or_default().display()
    );
    if let Some(SheetError(message)) = error.downcast_ref()
        && let Some((place, _)) = message.split_once(':')
        && place.starts_with("line ")
    {
        summary += &format!(", because of its {place}");
    }
    ToolFault::new(&summary, for_admin)
}

fn is_sheet(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default();
    let name = name.to_string_lossy().to_lowercase();
    // Office programs keep a lock file beside a sheet that is open.
    let is_lock_file = name.starts_with(['.', '~']);
    (name.ends_with(".csv") || name.ends_with(".tsv")) && !is_lock_file && file.is_file()
}
