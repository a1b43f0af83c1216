//! Which columns a word such as "most" or "rose" is about.

use super::mentions::BoundSentence;
use super::sentence::Token;
use crate::evidence::figure::words::Cue;

/// The columns that the first of these runs of words names, if any does.
pub fn first_named(bound: &BoundSentence, places: &[&[Token]]) -> Vec<usize> {
    let mut named = places
        .iter()
        .map(|tokens| bound.table.columns_named_by(tokens));
    named
        .find(|columns| !columns.is_empty())
        .unwrap_or_default()
}

/// The columns, if "more" plainly means a larger value in each. It does not for a rank, a loss, or "the refund rate".
pub fn ordered_columns(
    bound: &BoundSentence,
    columns: Vec<usize>,
    at: usize,
) -> Option<Vec<usize>> {
    let near = || {
        bound
            .sentence
            .before(at, 4)
            .iter()
            .chain(bound.sentence.after(at + 1, 5))
    };
    let is_plain = |column: &usize| {
        let indexed = &bound.table.columns[*column];
        let is_other_measure = near().any(|token| {
            token.is(Cue::Measure) && !token.is(Cue::Total) && !indexed.is_named_by(token)
        });
        let has_losses = bound.table.values_of(*column).any(|(_, value)| value < 0);
        indexed.is_numeric && !indexed.has(Cue::Ranking) && !is_other_measure && !has_losses
    };
    (!columns.is_empty() && columns.iter().all(is_plain)).then_some(columns)
}
