//! A CSV file, or a folder of them. Each is a table with the file's name.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tabular::sheet::{FileFormat, Sheet, SheetOptions};

use super::memory::{MemoryDatabase, MemoryDatabaseBuilder};
use crate::age::Aged;
use crate::live::Loader;

const MAX_FILE_MIB: u64 = 256;

/// Reads the sheets of one `csv:` source.
#[derive(Clone)]
pub(super) struct SheetLoader {
    pub path: PathBuf,
    pub options: SheetOptions,
}

impl Loader for SheetLoader {
    type Value = MemoryDatabase;
    const FAILS_ALIKE: bool = true;

    async fn fingerprint(&self) -> Result<Option<Aged<String>>> {
        let mut stamps = Vec::new();
        for file in self.files()? {
            let metadata = fs::metadata(&file)?;
            let modified = metadata.modified()?;
            stamps.push(format!("{file:?} {} {modified:?}", metadata.len()));
        }
        Ok(Some(Aged::fresh(stamps.join("\n"))))
    }

    async fn load(&self) -> Result<Aged<MemoryDatabase>> {
        let loader = self.clone();
        tokio::task::spawn_blocking(move || loader.read_all().map(Aged::fresh)).await?
    }
}

impl SheetLoader {
    fn files(&self) -> Result<Vec<PathBuf>> {
        if self.path.is_file() {
            return Ok(vec![self.path.clone()]);
        }
        let entries = fs::read_dir(&self.path).with_context(|| self.path.display().to_string())?;
        let mut files: Vec<PathBuf> = entries
            .flatten()
            .map(|entry| entry.path())
            .filter(|file| is_sheet(file))
            .collect();
        ensure!(
            !files.is_empty(),
            "{} holds no .csv or .tsv file",
            self.path.display()
        );
        files.sort();
        Ok(files)
    }

    fn read_all(&self) -> Result<MemoryDatabase> {
        let mut database = MemoryDatabaseBuilder::new()?;
        for file in self.files()? {
            self.read_into(&mut database, &file)
                .with_context(|| file.display().to_string())?;
        }
        Ok(database.finish())
    }

    fn read_into(&self, database: &mut MemoryDatabaseBuilder, file: &Path) -> Result<()> {
        ensure!(
            fs::metadata(file)?.len() <= MAX_FILE_MIB << 20,
            "it is over {MAX_FILE_MIB} MiB"
        );
        let bytes = fs::read(file)?;
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        for text in FileFormat::Delimited.sheets(&bytes, &self.options)? {
            let sheet = Sheet::read(text, &self.options)?;
            for note in &sheet.notes {
                tracing::warn!("{}: {note}", file.display());
            }
            database.add_sheet(&name, &sheet)?;
        }
        Ok(())
    }
}

fn is_sheet(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default();
    let name = name.to_string_lossy().to_lowercase();
    // Office programs keep a lock file beside a sheet that is open.
    let is_lock_file = name.starts_with(['.', '~']);
    (name.ends_with(".csv") || name.ends_with(".tsv")) && !is_lock_file
}
