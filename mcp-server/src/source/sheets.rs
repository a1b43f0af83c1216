//! A CSV file, or a folder of them. Each is a table with the file's name.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tabular::csv::Options;

use super::stored::MemoryDatabase;
use crate::age::Aged;
use crate::live::Loader;

const MAX_FILE_MIB: u64 = 256;

#[derive(Clone)]
pub(super) struct Sheets {
    pub path: PathBuf,
    pub options: Options,
}

impl Loader for Sheets {
    type Value = MemoryDatabase;

    async fn fingerprint(&self) -> Result<Option<Aged<String>>> {
        let stamp = |file: PathBuf| {
            fs::metadata(&file).and_then(|about| Ok((file, about.len(), about.modified()?)))
        };
        let stamps: Vec<_> = self
            .files()?
            .into_iter()
            .map(stamp)
            .collect::<Result<_, _>>()?;
        Ok(Some(Aged::fresh(format!("{stamps:?}"))))
    }

    async fn load(&self) -> Result<Aged<MemoryDatabase>> {
        let sheets = self.clone();
        tokio::task::spawn_blocking(move || {
            let mut stored = MemoryDatabase::new()?;
            for file in sheets.files()? {
                sheets
                    .add(&file, &mut stored)
                    .with_context(|| file.display().to_string())?;
            }
            Ok(Aged::fresh(stored))
        })
        .await?
    }
}

impl Sheets {
    fn files(&self) -> Result<Vec<PathBuf>> {
        if self.path.is_file() {
            return Ok(vec![self.path.clone()]);
        }
        let is_sheet = |file: &PathBuf| {
            let name = file
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .to_lowercase();
            // Office programs keep lock files beside a sheet that is open.
            (name.ends_with(".csv") || name.ends_with(".tsv")) && !name.starts_with(['.', '~'])
        };
        let entries = fs::read_dir(&self.path).with_context(|| self.path.display().to_string())?;
        let mut files: Vec<_> = entries
            .flatten()
            .map(|entry| entry.path())
            .filter(is_sheet)
            .collect();
        ensure!(
            !files.is_empty(),
            "{} holds no .csv or .tsv file",
            self.path.display()
        );
        files.sort();
        Ok(files)
    }

    fn add(&self, file: &Path, stored: &mut MemoryDatabase) -> Result<()> {
        ensure!(
            fs::metadata(file)?.len() <= MAX_FILE_MIB << 20,
            "it is over {MAX_FILE_MIB} MiB"
        );
        let table = tabular::csv::read(&fs::read(file)?, &self.options)?;
        stored.add(
            &file.file_stem().unwrap_or_default().to_string_lossy(),
            &table,
            &[],
        )
    }
}
