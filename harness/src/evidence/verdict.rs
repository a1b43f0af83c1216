//! What the check found, and how the model is told of it.

use std::time::Duration;

use super::{QUERY_TOOL, SHOW_TOOL};

const MAX_FIGURES_TO_CORRECT: usize = 50;

/// What the check found in an answer.
#[derive(Debug)]
pub struct Verdict {
    /// The figures that nothing supports and the words that the data contradicts, as the answer writes them.
    pub unverified: Vec<String>,
    pub contradictions: Vec<Contradiction>,
    /// Tools whose partial or cut result the answer counts, totals or rests on.
    pub truncated: Vec<String>,
    /// Tools whose data could not be refreshed, each with its age.
    pub stale: Vec<(String, Duration)>,
    pub states_figures: bool,
}

/// Some words of an answer, and what the data holds instead.
#[derive(Debug)]
pub struct Contradiction {
    pub written: String,
    pub holds: String,
}

impl Verdict {
    /// The figures that are nowhere in the data, as a list. It is empty if there are none.
    pub fn not_found(&self) -> String {
        let is_contradicted = |figure: &&str| {
            self.contradictions
                .iter()
                .any(|found| found.written == *figure)
        };
        let figures = self
            .unverified
            .iter()
            .map(String::as_str)
            .filter(|figure| !is_contradicted(figure));
        figures
            .take(MAX_FIGURES_TO_CORRECT)
            .collect::<Vec<_>>()
            .join("; ")
    }

    /// Each contradiction with what the data holds, as a list. It is empty if there are none.
    pub fn contradicted(&self) -> String {
        let each = self
            .contradictions
            .iter()
            .map(|found| format!("“{}” ({})", found.written, found.holds));
        each.take(MAX_FIGURES_TO_CORRECT)
            .collect::<Vec<_>>()
            .join("; ")
    }

    /// The user message for the one repair round.
    pub fn correction(&self) -> String {
        let mut message = String::new();
        let not_found = self.not_found();
        if !not_found.is_empty() {
            message += &format!(
                "The host's check found no support in the lookups for these figures: {not_found}. "
            );
        }
        if !self.contradictions.is_empty() {
            message += &format!(
                "The host's check found that the rows, quoted in brackets, contradict these words: {}. ",
                self.contradicted()
            );
        }
        format!(
            "{message}Look each up, work it out with {QUERY_TOOL}, correct it or leave it out. If one is in something that \
             you showed, call {SHOW_TOOL} again. Then give the whole answer again, in the asker's language, without \
             mentioning this check."
        )
    }
}
