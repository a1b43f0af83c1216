//! Reads each sentence against the rows that it names.
//!
//! ```text
//! sentence + table -> mentions -> arithmetic, wrong_row, wrong_column, wrong_order, superlative
//! ```
//!
//! Only a contradiction is flagged, never a lack of proof. So a rule stays silent when in doubt, and what one table
//! contradicts is let be if another bears it out.

mod arithmetic;
mod measures;
mod mentions;
mod selections;
mod sentence;
mod superlative;
mod table;
mod wrong_column;
mod wrong_order;
mod wrong_row;

use std::collections::HashSet;
use std::ops::Range;

use self::arithmetic::WorkedOut;
use self::mentions::{BoundSentence, Mention, MentionKind};
use self::sentence::Sentence;
pub use self::table::IndexedTable;
use super::claims::{Claim, Claims};
use super::threshold::Threshold;
use crate::evidence::{Contradiction, Evidence};

// These bound the time that one answer can take. The latest tables are read first.
const MAX_TABLES: usize = 16;
const MAX_CELLS: usize = 10_000;
const MAX_SENTENCES: usize = 200;

/// One answer, with the tables that it may be about.
pub struct Binding<'a> {
    evidence: &'a Evidence,
    text: &'a str,
    sentences: Vec<Sentence<'a>>,
    question: Vec<Sentence<'a>>,
    question_claims: Vec<Claim>,
    tables: Vec<IndexedTable<'a>>,
}

/// What the question and the rest of the answer say of one table.
struct Surroundings<'a> {
    question: &'a [Mention],
    thresholds: Vec<Threshold>,
    /// The cells that any sentence names in words, by row and column.
    named_cells: HashSet<(usize, usize)>,
}

/// What one table says of some words of the answer.
struct Finding {
    span: Range<usize>,
    /// What the data holds instead. None if it bears them out.
    holds: Option<String>,
    /// The table has the figure, but in no row that the sentence names.
    is_by_chance: bool,
}

impl Finding {
    fn contradicted(span: Range<usize>, holds: String) -> Self {
        Self {
            span,
            holds: Some(holds),
            is_by_chance: false,
        }
    }

    fn borne_out(span: Range<usize>) -> Self {
        Self {
            span,
            holds: None,
            is_by_chance: false,
        }
    }

    fn overlaps(&self, span: &Range<usize>) -> bool {
        self.span.start < span.end && span.start < self.span.end
    }
}

impl Surroundings<'_> {
    /// What the question names that means one or two rows.
    fn subjects_of_question(&self) -> impl Iterator<Item = &Mention> {
        self.question
            .iter()
            .filter(|name| name.is_label() && (1..=2).contains(&name.rows.len()))
    }
}

impl<'a> Binding<'a> {
    /// `prose` has the lines of `text` that are no quoted SQL.
    pub fn of(
        evidence: &'a Evidence,
        text: &'a str,
        prose: &[Range<usize>],
        claims: &[Claim],
    ) -> Self {
        let lines = prose.iter().filter(|_| !evidence.tables.is_empty());
        let sentences: Vec<_> = lines
            .flat_map(|line| sentence::split(text, line.clone()))
            .take(MAX_SENTENCES)
            .collect();
        let is_about_any = claims.iter().any(|claim| !claim.supported)
            || sentences.iter().any(Sentence::says_more_than_its_figures);
        let quoted = tables_quoted_by(claims, evidence);

        let mut tables = Vec::new();
        let mut room = MAX_CELLS;
        for (number, source) in evidence.tables.iter().enumerate().rev().take(MAX_TABLES) {
            if (is_about_any || quoted.contains(&number))
                && let Some(left) =
                    room.checked_sub(source.table.rows.len() * source.table.columns.len())
            {
                room = left;
                tables.push(IndexedTable::of(
                    number,
                    source,
                    &evidence.items[source.result].facts,
                ));
            }
        }
        let question = if tables.is_empty() {
            ""
        } else {
            &evidence.question
        };
        Self {
            evidence,
            text,
            sentences,
            question: sentence::split(question, 0..question.len()),
            question_claims: Claims::of(question).all,
            tables,
        }
    }

    /// The unsupported claims that follow from the rows named beside them, each with the number of its table.
    pub fn worked_out(&self, claims: &[Claim]) -> Vec<(usize, WorkedOut)> {
        self.apply(claims, arithmetic::find)
    }

    /// `is_worked_out` says whether the claim with an index follows from the figures beside it.
    pub fn contradictions(
        &self,
        claims: &[Claim],
        is_worked_out: impl Fn(usize) -> bool,
    ) -> Vec<Contradiction> {
        let findings = self.apply(claims, |bound, around| {
            let mut findings = Vec::new();
            if bound.table.row_count() > 1 {
                findings.extend(wrong_row::find(bound, around));
                findings.extend(wrong_order::find(bound));
                findings.extend(superlative::find(bound, around));
            }
            findings.extend(wrong_column::find(bound, around));
            for mention in bound
                .mentions
                .iter()
                .filter(|mention| !mention.cells.is_empty())
            {
                if !findings
                    .iter()
                    .any(|finding| finding.overlaps(&mention.span))
                {
                    let is_linked = bound.labels().any(|label| {
                        label.span != mention.span && !label.rows.is_disjoint(&mention.rows)
                    });
                    findings.push(Finding {
                        is_by_chance: !is_linked,
                        ..Finding::borne_out(mention.span.clone())
                    });
                }
            }
            findings
        });
        let mut contradictions: Vec<Contradiction> = Vec::new();
        for (table, finding) in &findings {
            let Some(holds) = &finding.holds else {
                continue;
            };
            // Another call may have asked for just the row that is meant, so its rows need not name it.
            let is_of_same_result = |other: usize| {
                self.evidence.tables[other].result == self.evidence.tables[*table].result
            };
            let is_excused = findings.iter().any(|(other_table, other)| {
                other_table != table
                    && other.holds.is_none()
                    && other.span == finding.span
                    && !(other.is_by_chance && is_of_same_result(*other_table))
            });
            let written = &self.text[finding.span.clone()];
            // A figure may equal some cell by chance, and really be the gap between two others.
            let claim =
                claims.binary_search_by_key(&finding.span.start, |claim| claim.figure.span.start);
            if !is_excused
                && !claim.is_ok_and(&is_worked_out)
                && contradictions.iter().all(|known| known.written != written)
            {
                contradictions.push(Contradiction {
                    written: written.to_owned(),
                    holds: holds.clone(),
                });
            }
        }
        contradictions
    }

    /// Runs a rule on each sentence with each table.
    fn apply<T>(
        &self,
        claims: &[Claim],
        rule: impl Fn(&BoundSentence, &Surroundings) -> Vec<T>,
    ) -> Vec<(usize, T)> {
        let search = self.evidence.search();
        let mut results = Vec::new();
        for table in &self.tables {
            let of_question = self
                .question
                .iter()
                .map(|sentence| BoundSentence::of(table, sentence, &self.question_claims, search));
            let question: Vec<Mention> = of_question.flat_map(|bound| bound.mentions).collect();
            let answer: Vec<_> = self
                .sentences
                .iter()
                .map(|sentence| BoundSentence::of(table, sentence, claims, search))
                .collect();
            let names = answer
                .iter()
                .flat_map(|bound| &bound.mentions)
                .filter(|mention| mention.kind == MentionKind::Name);
            let around = Surroundings {
                question: &question,
                thresholds: self
                    .question_claims
                    .iter()
                    .filter_map(|claim| Threshold::of(&claim.figure))
                    .collect(),
                named_cells: names
                    .flat_map(|name| &name.cells)
                    .map(|cell| (cell.row, cell.column))
                    .collect(),
            };
            for bound in &answer {
                results.extend(
                    rule(bound, &around)
                        .into_iter()
                        .map(|result| (table.number, result)),
                );
            }
        }
        results
    }
}

/// The numbers of the tables that have some figure of the answer. Indexing the others would be wasted.
fn tables_quoted_by(claims: &[Claim], evidence: &Evidence) -> HashSet<usize> {
    let mut tables = HashSet::new();
    for Claim { figure, .. } in claims {
        let matches = figure
            .quantities()
            .flat_map(|written| evidence.search().matches(written, figure.hedge));
        tables.extend(matches.filter_map(|found| Some(usize::from(found.fact.place?.table))));
    }
    tables
}
