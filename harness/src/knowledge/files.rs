//! Reads the `knowledge/` folder. All of this blocks.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, bail, ensure};

use super::{Knowledge, KnowledgeKind, WrittenKnowledge};

/// Its name, beside the configuration.
pub const FOLDER: &str = "knowledge";
const MAX_FILE_MIB: u64 = 4;
const MAX_TOTAL_MIB: u64 = 32;
/// A link can lead back to a folder above it.
const MAX_DEPTH: usize = 6;

/// The files of the folder. It changes whenever one of them does.
#[derive(Clone, Default, PartialEq)]
pub struct FolderListing {
    files: Vec<ListedFile>,
    problems: Vec<String>,
}

#[derive(Clone, PartialEq)]
struct ListedFile {
    path: PathBuf,
    audience: String,
    bytes: u64,
    modified: Option<SystemTime>,
}

impl FolderListing {
    pub fn of(folder: &Path) -> Self {
        let mut listing = Self::default();
        listing.add_folder(folder, "", 0);
        listing.files.sort_by(|a, b| a.path.cmp(&b.path));
        listing
    }

    /// A file that cannot be read spoils no other.
    pub fn read(&self) -> Knowledge {
        let mut knowledge = Knowledge {
            problems: self.problems.clone(),
            ..Knowledge::default()
        };
        let mut room = MAX_TOTAL_MIB << 20;
        for file in &self.files {
            match file.read(&mut room) {
                Ok(written) => knowledge.add(written),
                Err(error) => knowledge
                    .problems
                    .push(format!("{}: {error:#}", file.path.display())),
            }
        }
        knowledge
    }

    fn add_folder(&mut self, folder: &Path, audience: &str, depth: usize) {
        let entries = match fs::read_dir(folder) {
            Ok(entries) => entries,
            Err(error) if error.kind() == ErrorKind::NotFound => return,
            Err(error) => return self.problems.push(format!("{}: {error}", folder.display())),
        };
        for entry in entries.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            // Editors, Git and Kubernetes keep files of their own here.
            if name.starts_with(['.', '~', '#']) || name.ends_with('~') {
                continue;
            }
            let path = entry.path();
            match fs::metadata(&path) {
                Ok(metadata) if metadata.is_file() => self.files.push(ListedFile {
                    path,
                    audience: audience.to_owned(),
                    bytes: metadata.len(),
                    modified: metadata.modified().ok(),
                }),
                Ok(_) if depth == 0 => self.add_folder(&path, &name, 1),
                Ok(_) if depth < MAX_DEPTH => self.add_folder(&path, audience, depth + 1),
                Ok(_) => self.problems.push(format!(
                    "{}: it is over {MAX_DEPTH} folders deep",
                    path.display()
                )),
                Err(error) => self.problems.push(format!("{}: {error}", path.display())),
            }
        }
    }
}

impl ListedFile {
    fn read(&self, room: &mut u64) -> Result<WrittenKnowledge> {
        let ending = self
            .path
            .extension()
            .unwrap_or_default()
            .to_ascii_lowercase();
        let kind = match ending.to_str() {
            Some("md" | "markdown" | "txt") => KnowledgeKind::Note,
            Some("toml") => KnowledgeKind::Lookup,
            _ => bail!("it is neither a note (.md) nor a verified lookup (.toml)"),
        };
        ensure!(
            self.bytes <= MAX_FILE_MIB << 20,
            "it is over {MAX_FILE_MIB} MiB"
        );
        ensure!(
            self.bytes <= *room,
            "the folder is over {MAX_TOTAL_MIB} MiB"
        );
        *room -= self.bytes;
        Ok(WrittenKnowledge {
            kind,
            name: self
                .path
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            audience: self.audience.clone(),
            file: Some(self.path.clone()),
            text: text::decode(&fs::read(&self.path)?)?.into_owned(),
        })
    }
}
