//! Reads the `knowledge/` folder. All of this blocks.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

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
    /// In seconds and nanoseconds. It moves with the content, and with who may read it.
    changed_at: (i64, i64),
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
            let Some(kind) = file.kind() else {
                knowledge.strays.push(file.path.clone());
                continue;
            };
            match file.read(kind, &mut room) {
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
                    changed_at: (metadata.ctime(), metadata.ctime_nsec()),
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
    fn kind(&self) -> Option<KnowledgeKind> {
        match self.path.extension()?.to_ascii_lowercase().to_str()? {
            "md" | "markdown" | "txt" => Some(KnowledgeKind::Note),
            "toml" => Some(KnowledgeKind::Lookup),
            _ => None,
        }
    }

    fn read(&self, kind: KnowledgeKind, room: &mut u64) -> Result<WrittenKnowledge> {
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
