//! The documents of one source, once they are read.

use std::collections::HashMap;

use anyhow::{Context, Result};

/// A longer line is split, so that a hit or a range has a bounded size.
const MAX_LINE_BYTES: usize = 1_000;

/// The documents of one source, and the files that could not be read.
#[derive(Default)]
pub(crate) struct Library {
    documents: Vec<Document>,
    positions_by_id: HashMap<String, usize>,
    skipped: Vec<SkippedFile>,
}

/// The text of one file.
pub(crate) struct Document {
    /// What a model calls it by. It is made from the name.
    pub id: String,
    pub name: String,
    pub lines: Vec<DocumentLine>,
}

/// One line, as it is written and as it is searched.
pub(crate) struct DocumentLine {
    pub text: Box<str>,
    /// The text in lower case, without accents.
    pub folded: Box<str>,
}

/// A file that is not offered, and why.
pub(crate) struct SkippedFile {
    pub name: String,
    pub reason: String,
}

impl Library {
    pub fn documents(&self) -> &[Document] {
        &self.documents
    }

    pub fn skipped(&self) -> &[SkippedFile] {
        &self.skipped
    }

    pub fn document(&self, id: &str) -> Result<&Document> {
        let position = self
            .positions_by_id
            .get(id)
            .context("no document has that id; list them to see the ids")?;
        Ok(&self.documents[*position])
    }

    pub(super) fn add(&mut self, name: String, text: &str) {
        let mut lines = Vec::new();
        for line in text.lines().flat_map(|line| line.split('\r')) {
            for piece in wrapped(line) {
                lines.push(DocumentLine {
                    text: piece.into(),
                    folded: text::fold(piece).into(),
                });
            }
        }
        let id = self.unused_id(&name);
        self.positions_by_id
            .insert(id.clone(), self.documents.len());
        self.documents.push(Document { id, name, lines });
    }

    pub(super) fn skip(&mut self, name: String, reason: String) {
        self.skipped.push(SkippedFile { name, reason });
    }

    fn unused_id(&self, name: &str) -> String {
        let slug = text::fold(name).replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let mut id = slug.clone();
        let mut count = 1;
        while self.positions_by_id.contains_key(&id) {
            count += 1;
            id = format!("{slug}-{count}");
        }
        id
    }
}

/// `line` in pieces of at most [`MAX_LINE_BYTES`], split after a space where there is one.
fn wrapped(line: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(line);
    std::iter::from_fn(move || {
        let line = rest.take()?;
        if line.len() <= MAX_LINE_BYTES {
            return Some(line);
        }
        let longest = line.floor_char_boundary(MAX_LINE_BYTES);
        let end = line[..longest]
            .rfind(' ')
            .map_or(longest, |space| space + 1);
        rest = Some(&line[end..]);
        Some(&line[..end])
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn wrapping_loses_nothing(line in "([að€]{0,900} ){0,4}") {
            prop_assert!(wrapped(&line).all(|piece| piece.len() <= MAX_LINE_BYTES));
            prop_assert_eq!(wrapped(&line).collect::<String>(), line);
        }
    }
}
