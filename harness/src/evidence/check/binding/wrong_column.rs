//! "Noodle Barn had 11 refunds", when its refunds are 9, and "more than 400 orders", when it had 377.

use std::collections::BTreeSet;

use super::mentions::{BoundSentence, Mention, MentionKind};
use super::table::CellAddress;
use super::{Finding, Surroundings};
use crate::evidence::check::threshold::Threshold;
use crate::evidence::figure;
use crate::evidence::figure::words::Cue;
use crate::evidence::figure::{Meaning, Unit};
use crate::evidence::fixed::{Fixed, ONE};

/// A name after a figure is its subject only within this many tokens, as in "11 refunds at Noodle Barn".
const MAX_SUBJECT_DISTANCE: usize = 4;
/// A name that means more rows than this is a category.
const MAX_ROWS_OF_A_NAME: usize = 4;
const MAX_PERCENT: Fixed = 100 * ONE;

pub fn find(bound: &BoundSentence, around: &Surroundings) -> Vec<Finding> {
    let mut findings = Vec::new();
    for figure in bound.mentions.iter().filter(|mention| !mention.is_label()) {
        findings.extend(under_another_heading(bound, around, figure));
        findings.extend(past_a_threshold(bound, figure));
    }
    findings
}

fn under_another_heading(
    bound: &BoundSentence,
    around: &Surroundings,
    figure: &Mention,
) -> Option<Finding> {
    let table = bound.table;
    let columns = stated_columns(bound, figure);
    if columns.is_empty() || !is_a_plain_count(bound, figure) {
        return None;
    }
    let subject = subject_of(bound, figure);
    let own_cells = figure
        .cells
        .iter()
        .filter(|cell| subject.is_none_or(|row| row == cell.row));
    let own_columns: BTreeSet<usize> = own_cells
        .map(|cell| cell.column)
        .chain(figure.sum_of.iter().copied())
        .collect();
    if own_columns
        .iter()
        .any(|column| !columns.contains(column) && may_be_meant(bound, *column))
    {
        return None;
    }
    let is_in_columns =
        |mention: &Mention, row: usize| columns.iter().any(|column| mention.means(row, *column));
    let is_total = figure.sum_of.iter().any(|column| columns.contains(column))
        || figure
            .rows
            .iter()
            .any(|row| table.is_total_row(*row) && is_in_columns(figure, *row));
    // "7,406 of 15,213 tickets" may well be from a column for some of them.
    let is_its_whole = |whole: &Mention| {
        whole.tokens.start > figure.tokens.end
            && whole.distance(figure) <= 2
            && figure.rows.iter().any(|row| is_in_columns(whole, *row))
    };
    if is_total || bound.mentions.iter().any(is_its_whole) {
        return None;
    }

    let Some(row) = subject else {
        let is_misplaced = figure.kind == MentionKind::Figure
            && !figure.is_small()
            && columns.iter().all(|column| !own_columns.contains(column));
        let holds = match figure.cells.first() {
            Some(cell) => table.quote(cell.row, cell.column),
            None => format!(
                "sum({}) = {}",
                table.source.table.columns[*figure.sum_of.first()?],
                figure.whole?
            ),
        };
        return is_misplaced.then(|| Finding::contradicted(figure.span.clone(), holds));
    };
    let names = bound
        .mentions
        .iter()
        .chain(around.question)
        .filter(|name| name.is_label() && name.rows.len() <= MAX_ROWS_OF_A_NAME);
    let fits_a_named_row = names
        .flat_map(|name| &name.rows)
        .any(|named| is_in_columns(figure, *named));
    let is_stated_too = bound.mentions.iter().any(|other| {
        let stated = stated_columns(bound, other);
        is_in_columns(other, row)
            && !bound.is_joined(other)
            && (stated.is_empty() || stated == columns)
    });
    if fits_a_named_row
        || is_stated_too
        || bound.sentence.has(Cue::Total)
        || bound.sentence.has(Cue::Mean)
    {
        return None;
    }
    let column = columns
        .into_iter()
        .find(|column| table.value(row, *column).is_some())?;
    Some(Finding::contradicted(
        figure.span.clone(),
        table.quote(row, column),
    ))
}

/// "38 orders were late" may well be from the column `late`. A word that has a figure of its own is spoken for.
fn may_be_meant(bound: &BoundSentence, column: usize) -> bool {
    let indexed = &bound.table.columns[column];
    let has_own_figure = |at: usize| {
        bound
            .mentions
            .iter()
            .any(|other| !other.is_label() && other.tokens.end == at)
    };
    let mut tokens = bound.sentence.tokens.iter().enumerate();
    indexed.is_vague()
        || tokens.any(|(at, token)| indexed.is_named_by(token) && !has_own_figure(at))
}

/// The columns that the words beside a figure put it in: "11 refunds", "11 of the 44 refunds", "a fee of 11", "11%".
fn stated_columns(bound: &BoundSentence, figure: &Mention) -> Vec<usize> {
    let table = bound.table;
    if unit_of(bound, figure) == Some(Unit::Percent) {
        // A fraction in any column may be a percentage, and a count of thousands cannot.
        let is_too_large = |cell: &CellAddress| {
            table
                .value(cell.row, cell.column)
                .is_some_and(|value| value > MAX_PERCENT)
        };
        let is_percent = |column: &usize| {
            table.columns[*column].is_percent && figure.cells.iter().all(is_too_large)
        };
        return table.numeric_columns().filter(is_percent).collect();
    }
    let noun = match (
        bound.sentence.before(figure.tokens.start, 2),
        bound.sentence.after(figure.tokens.end, 4),
    ) {
        (_, [of, _, whole, noun]) | (_, [of, whole, noun, ..])
            if of.folded == "of" && figure::has_digit(&whole.folded) =>
        {
            noun
        }
        ([noun, of], after)
            if of.folded == "of"
                && after
                    .first()
                    .is_none_or(|next| next.stem.is_empty() || !next.gap.is_empty()) =>
        {
            noun
        }
        (_, [noun, ..]) if noun.gap.is_empty() => noun,
        _ => return Vec::new(),
    };
    table
        .numeric_columns()
        .filter(|column| table.columns[*column].counts(noun))
        .collect()
}

fn unit_of(bound: &BoundSentence, figure: &Mention) -> Option<Unit> {
    match bound.claims[figure.claim?].figure.meanings.first()? {
        Meaning::Number(quantity) => Some(quantity.unit),
        _ => None,
    }
}

/// Whether it claims to be some cell's very value, and only this table's cells or sums support it.
fn is_a_plain_count(bound: &BoundSentence, figure: &Mention) -> bool {
    let is_bare = figure.claim.is_none()
        || matches!(unit_of(bound, figure), Some(Unit::None | Unit::Percent));
    let is_from_here = match figure.kind {
        MentionKind::NumberWord => figure.whole != Some(bound.table.row_count() as i64),
        _ => !figure.cells.is_empty() || !figure.sum_of.is_empty(),
    };
    is_bare && is_from_here && !figure.is_worked && !figure.has_other_support
}

/// The one row that the figure's clause is about.
fn subject_of(bound: &BoundSentence, figure: &Mention) -> Option<usize> {
    let is_near = |name: &&Mention| {
        if name.tokens.end <= figure.tokens.start {
            return true;
        }
        let between =
            &bound.sentence.tokens[figure.tokens.end.min(name.tokens.start)..=name.tokens.start];
        name.clause == figure.clause
            && name.distance(figure) <= MAX_SUBJECT_DISTANCE
            && between.iter().all(|token| token.gap.is_empty())
    };
    // "Noodle Barn had 377 orders and 9 refunds" goes on about it, and "… and we had 44 refunds" does not.
    let goes_on = bound
        .sentence
        .before(figure.tokens.start, 1)
        .iter()
        .all(|token| token.is(Cue::Break));
    let names = bound
        .labels()
        .filter(|name| name.picks_rows() && (name.clause == figure.clause || goes_on));
    let mut names: Vec<&Mention> = names.filter(is_near).collect();
    names.sort_by_key(|name| name.distance(figure));
    // A category may stand nearer than the name of one of its rows.
    let mut rows = names.first()?.rows.clone();
    for name in names {
        if rows.len() > 1 {
            rows.retain(|row| name.rows.contains(row));
        }
    }
    rows.first().copied().filter(|_| rows.len() == 1)
}

fn past_a_threshold(bound: &BoundSentence, figure: &Mention) -> Option<Finding> {
    let sentence = bound.sentence;
    let threshold = Threshold::of(&bound.claims[figure.claim?].figure)?;
    let is_about_many = [
        Cue::Negation,
        Cue::Total,
        Cue::Mean,
        Cue::Limited,
        Cue::Measure,
    ]
    .iter()
    .any(|cue| sentence.has(*cue));
    let is_a_gap = sentence
        .after(figure.tokens.end, 3)
        .iter()
        .any(|token| token.is(Cue::WorkedAfter))
        || sentence
            .before(figure.tokens.start, 4)
            .iter()
            .any(|token| token.folded == "by");
    let [column] = bound.columns_beside(figure)[..] else {
        return None;
    };
    if is_about_many
        || is_a_gap
        || bound.table.columns[column].has(Cue::Ranking)
        || !threshold.suits(bound.table, column)
    {
        return None;
    }
    let mut pointers = bound
        .mentions
        .iter()
        .filter(|other| other.picks_rows() && !other.columns().contains(&column));
    let mut rows: BTreeSet<usize> = pointers.next()?.rows.clone();
    for other in pointers {
        rows.retain(|row| other.rows.contains(row));
    }
    // Several rows may pass it together.
    let row = *rows.first().filter(|_| rows.len() == 1)?;
    let start = if sentence
        .before(figure.tokens.start, 1)
        .iter()
        .any(|token| token.is(Cue::Than))
    {
        2
    } else {
        1
    };
    let span = sentence.span_of(figure.tokens.start.saturating_sub(start)..figure.tokens.end);
    if threshold.is_surely_missed_by(bound.table.value(row, column)?) {
        Some(Finding::contradicted(span, bound.table.quote(row, column)))
    } else {
        Some(Finding::borne_out(span))
    }
}
