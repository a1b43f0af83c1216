//! Figures that are worked out from the rows which a sentence names, without their operands being stated.

use std::collections::BTreeSet;

use super::Surroundings;
use super::mentions::{BoundSentence, Mention, MentionKind};
use crate::evidence::check::claims::Operand;
use crate::evidence::check::derive;
use crate::evidence::check::threshold::Threshold;
use crate::evidence::figure::Unit;
use crate::evidence::figure::words::Cue;
use crate::evidence::fixed::{self, Fixed};

// Given enough cells, some pair of them yields any figure by chance.
const MAX_NAMED_ROWS: usize = 4;
const MAX_UNNAMED_COLUMNS: usize = 3;

/// A claim that the table supports.
pub struct WorkedOut {
    pub claim: usize,
    pub operand: Option<Operand>,
    /// It counts or totals all the rows, so it is partial if they are.
    pub covers_all_rows: bool,
}

pub fn find(bound: &BoundSentence, around: &Surroundings) -> Vec<WorkedOut> {
    let mut found = Vec::new();
    for mention in &bound.mentions {
        let Some(claim) = mention
            .claim
            .filter(|claim| !bound.claims[*claim].supported)
        else {
            continue;
        };
        let worked_out = |operand, covers_all_rows| WorkedOut {
            claim,
            operand,
            covers_all_rows,
        };
        if counts_by_a_condition(bound, around, mention) {
            found.push(worked_out(None, true));
        } else if let Some(operand) = from_columns(bound, claim) {
            found.push(worked_out(Some(operand), true));
        } else if let Some(operand) = from_named_rows(bound, around, mention, claim) {
            found.push(worked_out(Some(operand), false));
        }
    }
    found
}

/// Whether it is the count or the bound of "5 depots have more than 50 vans", and the count is right.
fn counts_by_a_condition(bound: &BoundSentence, around: &Surroundings, mention: &Mention) -> bool {
    let is_count = |count: &Mention, threshold: Threshold, columns: Vec<usize>| {
        let mut suited = columns
            .into_iter()
            .filter(|column| threshold.suits(bound.table, *column));
        suited.any(|column| {
            let counts = threshold.counts(bound.table.values_of(column).map(|(_, value)| value));
            counts.iter().any(|rows| Some(*rows as i64) == count.whole)
        })
    };
    for limit in &bound.mentions {
        let Some(threshold) = limit
            .claim
            .and_then(|claim| Threshold::of(&bound.claims[claim].figure))
        else {
            continue;
        };
        let mut counts = bound.mentions.iter().filter(|count| {
            count.tokens != limit.tokens
                && [&count.tokens, &limit.tokens].contains(&&mention.tokens)
        });
        if counts.any(|count| is_count(count, threshold, likely_columns(bound))) {
            return true;
        }
    }
    around
        .thresholds
        .iter()
        .any(|threshold| is_count(mention, *threshold, likely_columns(bound)))
}

/// A column's mean, if the sentence speaks of one.
fn from_columns(bound: &BoundSentence, claim: usize) -> Option<Operand> {
    if !bound.sentence.has(Cue::Mean) {
        return None;
    }
    likely_columns(bound).into_iter().find_map(|column| {
        let values: Vec<Fixed> = bound
            .table
            .values_of(column)
            .map(|(_, value)| value)
            .collect();
        derive::from_value(bound.claims, claim, mean(&values)?)
    })
}

fn from_named_rows(
    bound: &BoundSentence,
    around: &Surroundings,
    mention: &Mention,
    claim: usize,
) -> Option<Operand> {
    let sentence = bound.sentence;
    let is_relative = bound.claims[claim]
        .figure
        .quantities()
        .any(|quantity| matches!(quantity.unit, Unit::Percent | Unit::Times));
    let adds_up = sentence.has(Cue::Total) || sentence.has(Cue::Mean);
    let is_change = sentence
        .before(mention.tokens.start, 1)
        .iter()
        .any(|token| token.is(Cue::Rose) || token.is(Cue::Fell));
    if !(is_relative || adds_up || is_change || mention.is_worked) || mention.is_label() {
        return None;
    }
    let rows = named_rows(bound, around);
    let columns = likely_columns(bound);
    let value = |row: usize, column: usize| bound.table.value(row, column);
    let mut pairs = Vec::new();
    for (position, &row) in rows.iter().enumerate() {
        for (place, &column) in columns.iter().enumerate() {
            pairs.extend(
                rows[..position]
                    .iter()
                    .filter_map(|other| value(row, column).zip(value(*other, column))),
            );
            pairs.extend(
                columns[..place]
                    .iter()
                    .filter_map(|other| value(row, column).zip(value(row, *other))),
            );
        }
    }
    let is_a_total = sentence
        .before(mention.tokens.start, 3)
        .iter()
        .any(|token| token.is(Cue::Total));
    let fits = |operand: &Operand| {
        if operand.is_total {
            adds_up
        } else {
            !is_a_total
        }
    };
    if let Some(operand) = pairs
        .into_iter()
        .find_map(|(a, b)| derive::from_cells(bound.claims, claim, a, b).filter(fits))
    {
        return Some(operand);
    }
    columns.into_iter().find_map(|column| {
        let values: Vec<Fixed> = rows.iter().filter_map(|row| value(*row, column)).collect();
        let sum: Fixed = values.iter().sum();
        if is_relative {
            let whole = bound
                .table
                .values_of(column)
                .try_fold(0, |whole: Fixed, (_, value)| whole.checked_add(value))?;
            return derive::from_value(
                bound.claims,
                claim,
                fixed::scale(fixed::ratio(sum, whole)?, 100)?,
            );
        }
        let exact = if sentence.has(Cue::Mean) {
            mean(&values)?
        } else {
            sum
        };
        derive::from_value(bound.claims, claim, exact).filter(|_| adds_up && values.len() > 1)
    })
}

/// The rows that the sentence names, or else the question. A lone period brings those beside it, which a change is from.
fn named_rows(bound: &BoundSentence, around: &Surroundings) -> Vec<usize> {
    let count = bound.table.row_count();
    // The rows of so small a table need no naming, unless they are only some of those that matched.
    if count <= 2 && bound.table.source.partial_tools.is_empty() {
        return (0..count).collect();
    }
    let mut names: Vec<&Mention> = bound
        .labels()
        .filter(|name| name.rows.len() <= MAX_NAMED_ROWS)
        .collect();
    if names.is_empty() {
        names = around.subjects_of_question().collect();
    }
    let mut rows: BTreeSet<usize> = names.iter().flat_map(|name| &name.rows).copied().collect();
    if let ([name], Some(&row), 1) = (&names[..], rows.first(), rows.len())
        && (name.kind == MentionKind::Date || name.is_year())
    {
        rows.extend(row.saturating_sub(1)..count.min(row + 2));
    }
    if rows.len() > MAX_NAMED_ROWS {
        return Vec::new();
    }
    rows.into_iter().collect()
}

/// All the numeric columns if they are few, and otherwise those that the sentence names.
fn likely_columns(bound: &BoundSentence) -> Vec<usize> {
    let are_few = bound.table.numeric_columns().count() <= MAX_UNNAMED_COLUMNS;
    let likely = bound
        .table
        .numeric_columns()
        .filter(|column| are_few || bound.uses_heading(*column));
    likely.take(2 * MAX_UNNAMED_COLUMNS).collect()
}

fn mean(values: &[Fixed]) -> Option<Fixed> {
    let sum = values
        .iter()
        .try_fold(0, |sum: Fixed, value| sum.checked_add(*value))?;
    sum.checked_div(values.len() as Fixed)
}
