//! "Noodle Barn had 412 orders", when 412 is Green Spoon's.
//!
//! A mention is wrong if its neighbours agree on another row, whose own value in that column is nowhere stated.

use std::collections::BTreeSet;

use super::mentions::{BoundSentence, Mention, MentionKind};
use super::{Finding, Surroundings};
use crate::evidence::figure::words::Cue;
use crate::evidence::figure::{self, Meaning};

/// A mention this many tokens away, or more, may be about something else.
const NEIGHBOURHOOD: usize = 12;
const MIN_TELLING_TOTAL: i64 = 100;

pub fn find(bound: &BoundSentence, around: &Surroundings) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut accused: Vec<&Mention> = Vec::new();
    // Either half of a wrong pair could be named. The figure is, if it can be.
    let (figures, labels): (Vec<_>, Vec<_>) = bound
        .mentions
        .iter()
        .partition(|mention| !mention.is_label());
    for mention in figures.into_iter().chain(labels) {
        let is_told =
            mention.is_label() && accused.iter().any(|other| other.clause == mention.clause);
        if !is_told
            && may_be_accused(bound, mention)
            && let Some((row, column)) = better_cell(bound, around, mention)
        {
            findings.push(Finding::contradicted(
                mention.span.clone(),
                bound.table.quote(row, column),
            ));
            accused.push(mention);
        }
    }
    findings
}

fn may_be_accused(bound: &BoundSentence, mention: &Mention) -> bool {
    let is_a_total = !mention.sum_of.is_empty()
        || mention
            .rows
            .iter()
            .any(|row| bound.table.is_total_row(*row));
    if !mention.picks_rows() || mention.has_other_support || (is_a_total && !mention.is_label()) {
        return false;
    }
    // A short total or mean may equal some cell by chance.
    let is_short = mention
        .whole
        .is_some_and(|number| number < MIN_TELLING_TOTAL);
    if is_short && (bound.sentence.has(Cue::Total) || bound.sentence.has(Cue::Mean)) {
        return false;
    }
    // A small number may count rows, unless it is a place or its column is named beside it.
    let is_ordinal = mention.claim.is_some_and(|index| {
        matches!(
            bound.claims[index].figure.meanings.first(),
            Some(Meaning::Ordinal(_))
        )
    });
    let beside = bound
        .sentence
        .before(mention.tokens.start, 3)
        .iter()
        .chain(bound.sentence.after(mention.tokens.end, 2));
    let is_named = |token| {
        mention
            .columns()
            .into_iter()
            .any(|column| bound.table.columns[column].is_named_by(token))
    };
    !mention.is_small() || is_ordinal || beside.into_iter().any(is_named)
}

/// The cell that should have been stated in place of `mention`.
fn better_cell(
    bound: &BoundSentence,
    around: &Surroundings,
    mention: &Mention,
) -> Option<(usize, usize)> {
    let others: Vec<&Mention> = bound
        .mentions
        .iter()
        .filter(|other| {
            other.tokens != mention.tokens && !is_of_another_statement(bound, other, mention)
        })
        .collect();
    let is_about_one_row = is_about_one_row(bound, &others);
    let is_neighbour = |other: &&Mention| {
        let is_near = other.clause == mention.clause && other.distance(mention) < NEIGHBOURHOOD;
        other.picks_rows()
            && (is_near || is_about_one_row)
            && other.rows.is_disjoint(&mention.rows)
            && (has_digits(bound, mention) || has_digits(bound, other))
    };
    let neighbours: Vec<&Mention> = others.iter().copied().filter(is_neighbour).collect();
    let mut rows: BTreeSet<usize> = neighbours
        .iter()
        .flat_map(|other| &other.rows)
        .copied()
        .collect();

    // What agrees with the mention's own rows must agree with the better one too.
    let is_its_subject = |other: &Mention| {
        other.clause == mention.clause
            && other.rows.len() == 1
            && other.tokens.end <= mention.tokens.start
    };
    let counts = |other: &&Mention| {
        other.is_strong
            || other.is_whole_cell
            || (other.kind == MentionKind::Name
                && (bound.stands_out(other) || is_its_subject(other)))
    };
    // A name that leads its figures is their subject, whatever the question named.
    let is_subject = mention.kind == MentionKind::Name
        && neighbours
            .iter()
            .any(|other| other.tokens.start > mention.tokens.start);
    let of_question = around.subjects_of_question().filter(|_| !is_subject);
    for other in others.iter().copied().filter(counts).chain(of_question) {
        if !other.rows.is_disjoint(&mention.rows) {
            rows.retain(|row| other.rows.contains(row));
        }
    }

    let is_stated = |row: usize, column: usize| {
        let of_question = around
            .question
            .iter()
            .filter(|_| mention.kind != MentionKind::Name);
        let in_sentence = others
            .iter()
            .copied()
            .chain(of_question)
            .any(|other| other.means(row, column));
        in_sentence
            || (mention.kind == MentionKind::Name && around.named_cells.contains(&(row, column)))
    };
    for column in mention.columns() {
        for &row in &rows {
            let is_backing =
                |other: &&&Mention| other.rows.contains(&row) && !other.columns().contains(&column);
            let backers: Vec<_> = neighbours.iter().filter(is_backing).collect();
            let has_weight = backers.len() > 1 || backers.iter().any(|other| !other.is_small());
            let has_value = bound
                .table
                .cell(row, column)
                .to_string()
                .contains(char::is_alphanumeric);
            let mut alike = backers
                .first()
                .into_iter()
                .flat_map(|first| &first.rows)
                .filter(|alike| backers.iter().all(|other| other.rows.contains(alike)));
            if has_weight && has_value && !alike.any(|alike| is_stated(*alike, column)) {
                return Some((row, column));
            }
        }
    }
    None
}

/// Whether two or more mentions agree on one row, in a sentence that sets nothing against anything else.
fn is_about_one_row(bound: &BoundSentence, mentions: &[&Mention]) -> bool {
    let has_contrast =
        bound.sentence.tokens.iter().any(|token| {
            (token.is(Cue::Break) && token.folded != "and") || token.gap.contains(';')
        });
    let pointers: Vec<_> = mentions
        .iter()
        .filter(|mention| mention.picks_rows())
        .collect();
    let [first, _, ..] = &pointers[..] else {
        return false;
    };
    let shared = first
        .rows
        .iter()
        .filter(|row| pointers.iter().all(|other| other.rows.contains(row)));
    shared.count() == 1 && !has_contrast && !bound.sentence.has(Cue::Limited)
}

/// In "Green Spoon had 377 and Noodle Barn 412", each clause says something whole, and cannot excuse the other.
fn is_of_another_statement(bound: &BoundSentence, other: &Mention, mention: &Mention) -> bool {
    let is_whole = |clause: usize| {
        let own = || {
            bound
                .mentions
                .iter()
                .filter(move |any| any.clause == clause && any.picks_rows())
        };
        own().count() == 2 && own().filter(|any| any.is_label()).count() == 1
    };
    let mut clauses = bound
        .mentions
        .iter()
        .filter(|any| any.picks_rows())
        .map(|any| any.clause);
    other.clause != mention.clause && clauses.all(is_whole)
}

fn has_digits(bound: &BoundSentence, mention: &Mention) -> bool {
    bound.sentence.tokens[mention.tokens.clone()]
        .iter()
        .any(|token| figure::has_digit(&token.folded))
}
