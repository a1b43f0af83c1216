//! The knowledge that one audience has, and the part of it that fits a question.

use std::sync::{Arc, OnceLock};

use mcp_client::ToolId;
use offload::Load;
use ranking::{RankedIndex, SearchEntry};
use serde_json::Value;

use super::sections::{self, NoteSection};
use super::{Knowledge, ShownKnowledge, Taught, VerifiedLookup};

/// Notes up to this size all go in the cached prefix.
const MAX_PREFIX_BYTES: usize = 16 << 10;
const MAX_FITTING_SECTIONS: usize = 6;
const MAX_FITTING_BYTES: usize = 6 << 10;
const MAX_FITTING_LOOKUPS: usize = 3;
/// What scores much less than the best is noise.
const MIN_SHARE_OF_BEST: f32 = 0.2;

/// What the askers with one grant may be shown.
#[derive(Default)]
pub struct KnowledgeView {
    notes: Vec<Arc<Taught<String>>>,
    note_bytes: usize,
    lookups: Vec<Arc<Taught<VerifiedLookup>>>,
    sections: OnceLock<(Vec<Arc<NoteSection>>, RankedIndex)>,
    lookup_index: OnceLock<RankedIndex>,
}

/// What goes with one question.
#[derive(Default)]
pub struct FittingKnowledge {
    pub sections: Vec<Arc<NoteSection>>,
    pub lookups: Vec<Arc<Taught<VerifiedLookup>>>,
}

impl KnowledgeView {
    pub fn new(
        all: &Knowledge,
        has_audience: impl Fn(&str) -> bool,
        has_tool: impl Fn(&ToolId) -> bool,
    ) -> Self {
        let is_for_them = |audience: &str| audience.is_empty() || has_audience(audience);
        let notes: Vec<_> = all
            .notes
            .iter()
            .filter(|note| is_for_them(&note.audience))
            .cloned()
            .collect();
        let lookups = all
            .lookups
            .iter()
            .filter(|lookup| is_for_them(&lookup.audience) && has_tool(&lookup.content.tool));
        Self {
            note_bytes: notes.iter().map(|note| note.content.len()).sum(),
            notes,
            lookups: lookups.cloned().collect(),
            ..Self::default()
        }
    }

    /// All of the notes, or none if they are too many for the prefix.
    pub fn notes_in_prefix(&self) -> &[Arc<Taught<String>>] {
        if self.needs_search() {
            &[]
        } else {
            &self.notes
        }
    }

    pub fn needs_search(&self) -> bool {
        self.note_bytes > MAX_PREFIX_BYTES
    }

    pub fn has_lookups(&self) -> bool {
        !self.lookups.is_empty()
    }

    /// How much work it is to search.
    pub fn load(&self) -> Load {
        const BYTES_PER_LOOKUP: usize = 200;
        let searched_bytes = if self.needs_search() {
            self.note_bytes
        } else {
            0
        };
        Load::of(searched_bytes + self.lookups.len() * BYTES_PER_LOOKUP).min(Load::Heavy)
    }

    /// `without` names a verified lookup to leave out.
    pub fn fitting(&self, question: &str, without: Option<&str>) -> FittingKnowledge {
        let mut fitting = FittingKnowledge::default();
        if self.needs_search() {
            fitting.sections = self.search_notes(question);
        }
        if self.has_lookups() {
            let index = self.lookup_index.get_or_init(|| {
                RankedIndex::new(self.lookups.iter().map(|lookup| entry_of(lookup)))
            });
            let best = index
                .best_first(question, 0.0)
                .into_iter()
                .map(|at| &self.lookups[at]);
            let others = best.filter(|lookup| Some(lookup.shown().name.as_str()) != without);
            fitting.lookups = others.take(MAX_FITTING_LOOKUPS).cloned().collect();
        }
        fitting
    }

    /// The sections that best fit these words, best first.
    pub fn search_notes(&self, words: &str) -> Vec<Arc<NoteSection>> {
        let (sections, index) = self.sections.get_or_init(|| {
            let sections: Vec<_> = self
                .notes
                .iter()
                .flat_map(|note| sections::split(note))
                .map(Arc::new)
                .collect();
            let entry = |section: &Arc<NoteSection>| SearchEntry {
                title: section.title.clone(),
                body: section.text.clone(),
            };
            let index = RankedIndex::new(sections.iter().map(entry));
            (sections, index)
        });
        let mut found = Vec::new();
        let mut bytes = 0;
        for at in index
            .best_first(words, MIN_SHARE_OF_BEST)
            .into_iter()
            .take(MAX_FITTING_SECTIONS)
        {
            bytes += sections[at].text.len();
            if bytes <= MAX_FITTING_BYTES {
                found.push(Arc::clone(&sections[at]));
            }
        }
        found
    }

    /// The name of the verified lookup that this call is.
    pub fn mark_of(&self, tool: &ToolId, arguments: &Value) -> Option<String> {
        let mut candidates = self
            .lookups
            .iter()
            .filter(|lookup| lookup.content.tool == *tool);
        candidates
            .find(|lookup| lookup.content.is_matched_by(arguments))
            .map(|lookup| lookup.name.clone())
    }
}

impl FittingKnowledge {
    pub fn shown(&self) -> impl Iterator<Item = ShownKnowledge> {
        let sections = self.sections.iter().map(|section| section.shown.clone());
        sections.chain(self.lookups.iter().map(|lookup| lookup.shown()))
    }
}

/// The names in its arguments count too, since a question about refunds is helped by any query that reads them.
fn entry_of(lookup: &Taught<VerifiedLookup>) -> SearchEntry {
    let mut names = ranking::terms(&lookup.content.arguments.to_string().replace("\\n", " "));
    names.sort_unstable();
    names.dedup();
    SearchEntry {
        title: lookup.content.question.clone(),
        body: names.join(" "),
    }
}
