//! "Noodle Barn had the most orders", when another row has more.

use std::collections::{BTreeSet, HashMap};

use super::measures::{first_named, ordered_columns};
use super::mentions::{BoundSentence, Mention};
use super::sentence::{Sentence, Token};
use super::{Finding, Surroundings};
use crate::evidence::figure::words::Cue;
use crate::evidence::fixed::Fixed;

/// A name that means more rows than this is a group.
const MAX_SUBJECT_ROWS: usize = 2;

pub fn find(bound: &BoundSentence, around: &Surroundings) -> Option<Finding> {
    let sentence = bound.sentence;
    let at = sentence.only(&[Cue::Most, Cue::Least])?;
    let is_unclear = [Cue::Negation, Cue::Limited, Cue::Condition, Cue::Than]
        .iter()
        .any(|cue| sentence.has(*cue));
    if is_unclear || is_idiom(sentence, at) {
        return None;
    }
    let columns = ordered_columns(bound, measured_columns(bound, at), at)?;
    let sign: Fixed = if sentence.has_at(at, Cue::Most) {
        1
    } else {
        -1
    };

    // "The highest for Noodle Barn" only sets the scope.
    let follows_for = |mention: &Mention| {
        mention.tokens.start > at && has_word(sentence.before(mention.tokens.start, 1), &["for"])
    };
    let picked = bound.mentions.iter().filter(|mention| {
        mention.is_strong
            && !mention.rows.is_empty()
            && !mention.is_small()
            && !follows_for(mention)
    });
    let (few, many): (Vec<&Mention>, Vec<&Mention>) =
        picked.partition(|mention| mention.rows.len() <= MAX_SUBJECT_ROWS);
    let group = match (&few[..], &many[..]) {
        ([], [group]) if leads(sentence, group, at) => Some(*group),
        ([name, ..], _) if name.is_label() && name.rows.len() > 1 => Some(*name),
        _ => None,
    };
    let mut subjects: BTreeSet<usize> = few
        .iter()
        .chain(&group)
        .flat_map(|mention| &mention.rows)
        .copied()
        .collect();
    // "EMEA peaked in Q2" is about the one row that both name.
    let is_shared = |row: &usize| few.iter().all(|mention| mention.rows.contains(row));
    if subjects.iter().any(is_shared) {
        subjects.retain(is_shared);
    }

    // The subject may be the best of all the rows, or of any group that is named.
    let all_rows: BTreeSet<usize> = (0..bound.table.row_count()).collect();
    let is_a_scope = |name: &&Mention| {
        name.is_label()
            && (name.is_strong || name.is_whole_cell)
            && name.rows.len() > 1
            && name.rows != subjects
    };
    let named_scopes = bound
        .mentions
        .iter()
        .chain(around.question)
        .filter(is_a_scope)
        .map(|name| &name.rows);
    let scopes: Vec<&BTreeSet<usize>> = named_scopes.chain([&all_rows]).collect();

    let span = sentence.span_of(at..at + 1);
    let mut holds = None;
    for column in columns {
        let values_in = |rows: &BTreeSet<usize>| -> Vec<(Fixed, usize)> {
            let values = bound
                .table
                .values_of(column)
                .filter(|(row, _)| rows.contains(row));
            values.map(|(row, value)| (sign * value, row)).collect()
        };
        let own = values_in(&subjects);
        let is_best_in = |scope: &&BTreeSet<usize>| {
            let best = values_in(scope).into_iter().max().map(|(value, _)| value);
            own.iter()
                .any(|(value, row)| scope.contains(row) && Some(*value) == best)
        };
        if own.is_empty() {
            return None;
        }
        if scopes.iter().any(is_best_in)
            || group.is_some_and(|group| has_best_total(bound, group, column, sign))
        {
            return Some(Finding::borne_out(span));
        }
        holds = values_in(&all_rows)
            .into_iter()
            .max()
            .map(|(_, row)| bound.table.quote(row, column));
    }
    Some(Finding::contradicted(span, holds?))
}

/// "At least", "most of", "eleventh-largest" and "Noodle Barn's highest" pick no best row.
fn is_idiom(sentence: &Sentence, at: usize) -> bool {
    let previous = sentence.before(at, 1);
    sentence.tokens[at].is_joined
        || has_word(previous, &["at", "s", "its", "their", "his", "her"])
        || (sentence.tokens[at].folded == "most" && has_word(sentence.after(at + 1, 1), &["of"]))
        || previous
            .iter()
            .any(|token| token.folded.starts_with(|c: char| c.is_ascii_digit()))
}

/// Whether the group is what "had the most", and not where: "In Europe, the most orders came on Monday".
fn leads(sentence: &Sentence, group: &Mention, at: usize) -> bool {
    let verb = sentence.after(group.tokens.end, 1);
    group.tokens.end < at
        && has_word(verb, &["had", "has", "have", "is", "was"])
        && !has_word(
            sentence.before(group.tokens.start, 1),
            &["in", "for", "at", "of"],
        )
}

fn measured_columns(bound: &BoundSentence, at: usize) -> Vec<usize> {
    let sentence = bound.sentence;
    // What stands in another clause measures something else.
    let after = sentence.after(at, 6);
    let after = &after[..after.partition_point(|token| token.clause == after[0].clause)];
    let mut columns = first_named(
        bound,
        &[&after[..after.len().min(3)], after, sentence.before(at, 4)],
    );
    // In "the smallest game attendance", the later noun says what is measured.
    if let [first, noun] = sentence.after(at + 1, 2)
        && !first.stem.is_empty()
        && columns
            .iter()
            .any(|column| bound.table.columns[*column].is_named_by(noun))
    {
        columns.retain(|column| bound.table.columns[*column].is_named_by(noun));
    }
    columns
}

/// Whether no other group has a better sum. The groups are the values of the column that this one is named in.
fn has_best_total(bound: &BoundSentence, group: &Mention, column: usize, sign: Fixed) -> bool {
    group.columns().into_iter().any(|labels| {
        let mut totals: HashMap<Option<String>, Fixed> = HashMap::new();
        for (row, value) in bound.table.values_of(column) {
            let other_group =
                (!group.rows.contains(&row)).then(|| bound.table.cell(row, labels).to_string());
            let total = totals.entry(other_group).or_default();
            *total = total.saturating_add(sign * value);
        }
        totals.get(&None) == totals.values().max()
    })
}

fn has_word(tokens: &[Token], words: &[&str]) -> bool {
    tokens
        .iter()
        .any(|token| words.contains(&token.folded.as_str()))
}
