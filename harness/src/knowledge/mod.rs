//! What a team has taught the bot: notes, and lookups that it has verified.
//!
//! ```text
//! files + the store's approved lessons -> Knowledge -> KnowledgeView (one audience) -> prefix, question, search, mark
//! ```

pub mod files;
mod lookup;
mod matching;
mod sections;
mod view;

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use self::lookup::{VerifiedLookup, arguments_from_toml, arguments_to_toml};
pub use self::matching::are_same_arguments;
pub use self::sections::NoteSection;
pub use self::view::{FittingKnowledge, KnowledgeView};

/// The longest note that may be proposed. It must fit in a form on either platform.
pub const MAX_NOTE_CHARS: usize = 2_000;
/// What admins call the audience that needs no rule.
pub const EVERYONE: &str = "everyone";
const DIGEST_BYTES: usize = 6;

/// All of it, for every audience, at one moment.
#[derive(Default)]
pub struct Knowledge {
    pub notes: Vec<Arc<Taught<String>>>,
    pub lookups: Vec<Arc<Taught<VerifiedLookup>>>,
    /// What could not be read, for an admin.
    pub problems: Vec<String>,
    /// The files that are neither notes nor verified lookups.
    pub strays: Vec<PathBuf>,
}

/// A note or a verified lookup.
pub struct Taught<T> {
    /// Its file's name without the ending, or its name in the store.
    pub name: String,
    /// The subfolder that an access rule must name. It is empty for what everyone gets.
    pub audience: String,
    /// None if it is in the store.
    pub file: Option<PathBuf>,
    pub content: T,
    digest: String,
}

/// Whether a text is a note or a verified lookup.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString, strum::AsRefStr)]
#[strum(serialize_all = "snake_case")]
pub enum KnowledgeKind {
    Note,
    Lookup,
}

/// A note or a verified lookup as it is written, in a file or in the store.
pub struct WrittenKnowledge {
    pub kind: KnowledgeKind,
    pub name: String,
    pub audience: String,
    pub file: Option<PathBuf>,
    pub text: String,
}

/// What an exchange records of a note or a verified lookup that the model was shown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ShownKnowledge {
    /// With its audience's folder, and for part of a note its heading.
    pub name: String,
    /// The start of the SHA-256 of its whole text, which tells one version from the next.
    pub digest: String,
}

impl Knowledge {
    /// Add the files first. One hides the stored lesson that it was exported from, since it may have been corrected.
    pub fn add(&mut self, written: WrittenKnowledge) {
        match written.kind {
            KnowledgeKind::Note => {
                let content = written.text.trim().replace("\r\n", "\n");
                if !content.is_empty() {
                    add_unless_exported(&mut self.notes, written.into_taught(content));
                }
            }
            KnowledgeKind::Lookup => match VerifiedLookup::parse(&written.text) {
                Ok(lookup) => add_unless_exported(&mut self.lookups, written.into_taught(lookup)),
                Err(error) => {
                    let place = written
                        .file
                        .map_or(written.name, |file| file.display().to_string());
                    self.problems.push(format!("{place}: {error:#}"));
                }
            },
        }
    }

    /// Changes whenever a file does.
    pub fn digest_of_files(&self) -> Option<String> {
        let notes = self
            .notes
            .iter()
            .filter(|note| note.file.is_some())
            .map(|note| note.shown());
        let lookups = self
            .lookups
            .iter()
            .filter(|lookup| lookup.file.is_some())
            .map(|lookup| lookup.shown());
        let all: Vec<ShownKnowledge> = notes.chain(lookups).collect();
        (!all.is_empty()).then(|| hex::encode(Sha256::digest(format!("{all:?}"))))
    }

    /// Each audience that something is kept for.
    pub fn audiences(&self) -> Vec<&str> {
        let of_notes = self.notes.iter().map(|note| note.audience.as_str());
        let mut audiences: Vec<&str> = of_notes
            .chain(self.lookups.iter().map(|lookup| lookup.audience.as_str()))
            .collect();
        audiences.retain(|audience| !audience.is_empty());
        audiences.sort_unstable();
        audiences.dedup();
        audiences
    }
}

fn add_unless_exported<T>(all: &mut Vec<Arc<Taught<T>>>, taught: Taught<T>) {
    let is_exported = taught.file.is_none() && all.iter().any(|other| other.name == taught.name);
    if !is_exported {
        all.push(Arc::new(taught));
    }
}

impl WrittenKnowledge {
    fn into_taught<T>(self, content: T) -> Taught<T> {
        Taught {
            digest: hex::encode(&Sha256::digest(self.text.trim())[..DIGEST_BYTES]),
            name: self.name,
            audience: self.audience,
            file: self.file,
            content,
        }
    }
}

impl<T> Taught<T> {
    pub fn shown(&self) -> ShownKnowledge {
        let name = if self.audience.is_empty() {
            self.name.clone()
        } else {
            format!("{}/{}", self.audience, self.name)
        };
        ShownKnowledge {
            name,
            digest: self.digest.clone(),
        }
    }
}

impl KnowledgeKind {
    pub fn file_ending(self) -> &'static str {
        match self {
            Self::Note => "md",
            Self::Lookup => "toml",
        }
    }
}

/// What admins call an audience.
pub fn audience_name(stored: &str) -> &str {
    if stored.is_empty() { EVERYONE } else { stored }
}
