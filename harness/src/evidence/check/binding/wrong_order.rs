//! "More than" and "rose", when the column says otherwise.

use std::cmp::Ordering;
use std::ops::Range;

use super::Finding;
use super::measures::{first_named, ordered_columns};
use super::mentions::{BoundSentence, Mention};
use crate::evidence::figure::words::Cue;

pub fn find(bound: &BoundSentence) -> Vec<Finding> {
    if bound.sentence.has(Cue::Negation) {
        return Vec::new();
    }
    [comparison(bound), trend(bound)]
        .into_iter()
        .flatten()
        .collect()
}

fn comparison(bound: &BoundSentence) -> Option<Finding> {
    let sentence = bound.sentence;
    let at = sentence.only(&[Cue::More, Cue::Less])?;
    let than = sentence.only(&[Cue::Than]).filter(|than| *than > at)?;
    // "More than 400" and "more than half" compare no rows.
    let is_threshold = bound
        .mentions
        .iter()
        .any(|mention| mention.tokens.start == than + 1 && !mention.is_label())
        || sentence
            .after(than + 1, 1)
            .iter()
            .any(|token| ["half", "twice", "double", "a"].contains(&token.folded.as_str()));
    if is_threshold
        || sentence.has(Cue::Total)
            && !bound
                .table
                .columns
                .iter()
                .any(|column| column.has(Cue::Total))
    {
        return None;
    }
    let columns = first_named(
        bound,
        &[
            &sentence.tokens[at..than],
            sentence.before(at, 4),
            &sentence.tokens[..at],
        ],
    );
    let first = only_row_in(bound, 0..than)?;
    let second = only_row_in(bound, than..sentence.tokens.len())?;
    judge_pair(
        bound,
        at,
        [first, second],
        ordered_columns(bound, columns, at)?,
    )
}

fn trend(bound: &BoundSentence) -> Option<Finding> {
    let sentence = bound.sentence;
    let at = sentence.only(&[Cue::Rose, Cue::Fell])?;
    let from = sentence.only(&[Cue::From])?;
    let to = sentence.only(&[Cue::To])?;
    let end = sentence.tokens.len();
    let (start_words, end_words) = if from < to {
        (from..to, to..end)
    } else {
        (from..end, to..from)
    };
    let rows = [
        only_row_in(bound, end_words)?,
        only_row_in(bound, start_words)?,
    ];
    let subject = &sentence.tokens[..at];
    let own_clause =
        &subject[subject.partition_point(|token| token.clause < sentence.tokens[at].clause)..];
    judge_pair(
        bound,
        at,
        rows,
        ordered_columns(bound, bound.table.columns_named_by(own_clause), at)?,
    )
}

/// The word at `at` is contradicted only if it is so in each column that may be meant.
fn judge_pair(
    bound: &BoundSentence,
    at: usize,
    rows: [usize; 2],
    columns: Vec<usize>,
) -> Option<Finding> {
    let table = bound.table;
    let says_greater = bound.sentence.has_at(at, Cue::More) || bound.sentence.has_at(at, Cue::Rose);
    let claimed = if says_greater {
        Ordering::Greater
    } else {
        Ordering::Less
    };
    let [first, second] = rows;
    if first == second {
        return None;
    }
    let span = bound.sentence.span_of(at..at + 1);
    for &column in &columns {
        if table
            .value(first, column)?
            .cmp(&table.value(second, column)?)
            == claimed
        {
            return Some(Finding::borne_out(span));
        }
    }
    let column = *columns.first()?;
    Some(Finding::contradicted(
        span,
        format!(
            "{}, {}",
            table.quote(first, column),
            table.quote(second, column)
        ),
    ))
}

/// The one row that the strong mentions among these tokens have in common.
fn only_row_in(bound: &BoundSentence, tokens: Range<usize>) -> Option<usize> {
    let is_pointer = |mention: &&Mention| {
        tokens.contains(&mention.tokens.start)
            && mention.is_strong
            && !mention.rows.is_empty()
            && (mention.is_label() || !mention.is_worked)
    };
    let mut pointers = bound.mentions.iter().filter(is_pointer);
    let mut rows = pointers.next()?.rows.clone();
    for other in pointers {
        rows.retain(|row| other.rows.contains(row));
    }
    rows.first().copied().filter(|_| rows.len() == 1)
}
