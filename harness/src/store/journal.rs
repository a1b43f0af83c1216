//! The append-only journal, whose entries are chained by their hashes.

use sha2::{Digest, Sha256};

/// The `hash` that comes before the first entry.
pub const GENESIS: &str = "";

/// One link of the chain. It holds digests of what one step stored, and none of the content.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// Counts from 1, with no gaps.
    pub seq: i64,
    pub at: String,
    pub kind: String,
    /// With `kind` and `part`, this names the row that the entry is about. `record` says how.
    pub subject: String,
    pub part: i64,
    /// The digest of the columns that are kept for ever.
    pub facts: String,
    /// The salted digest of the columns that can be erased.
    pub content: String,
    pub hash: String,
}

impl Entry {
    /// What `hash` must be, after an entry whose hash is `previous`.
    pub fn link(&self, previous: &str) -> String {
        let Self {
            seq,
            at,
            kind,
            subject,
            part,
            facts,
            content,
            hash: _,
        } = self;
        let text =
            format!("{previous}\n{seq}\n{at}\n{kind}\n{subject}\n{part}\n{facts}\n{content}");
        hex::encode(Sha256::digest(text))
    }
}
