//! A CSV file, or a folder of them. Each is a table with the file's name.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tabular::csv::Options;

use super::memory::MemoryDatabase;
use crate::age::Aged;
use crate::live::Loader;

const MAX_FILE_MIB: u64 = 256;

/// Reads the sheets of one `csv:` source.
#[derive(Clone)]
pub(super) struct SheetLoader {
    pub path: PathBuf,
    pub options: Options,
}

impl Loader for SheetLoader {
    type Value = MemoryDatabase;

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
        let mut database = MemoryDatabase::new()?;
        for file in self.files()? {
            self.read_into(&mut database, &file)
                .with_context(|| file.display().to_string())?;
        }
        Ok(database)
    }

    fn read_into(&self, database: &mut MemoryDatabase, file: &Path) -> Result<()> {
        ensure!(
            fs::metadata(file)?.len() <= MAX_FILE_MIB << 20,
            "it is over {MAX_FILE_MIB} MiB"
        );
        let table = tabular::csv::read(&fs::read(file)?, &self.options)?;
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        database.add_table(&name, &table, &[])
    }
}

fn is_sheet(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default();
    let name = name.to_string_lossy().to_lowercase();
    // Office programs keep a lock file beside a sheet that is open.
    let is_lock_file = name.starts_with(['.', '~']);
    (name.ends_with(".csv") || name.ends_with(".tsv")) && !is_lock_file
}
