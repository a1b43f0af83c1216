//! Figures that are worked out from the rows which a sentence names, without their operands being stated.

use super::Surroundings;
use super::mentions::{BoundSentence, Mention};
use super::selections::{RowSet, Selections};
use crate::evidence::check::claims::{Operand, Trend};
use crate::evidence::check::derive;
use crate::evidence::check::threshold::Threshold;
use crate::evidence::figure::Unit;
use crate::evidence::figure::words::{Cue, Sense};
use crate::evidence::fixed::{self, Fixed};

/// In a table with more numeric columns than this, only those that the sentence names are tried.
const MAX_UNNAMED_COLUMNS: usize = 3;
/// A model works nothing out by eye from more rows than this.
const MAX_ROWS: usize = 100;
const MAX_ROWS_EACH: usize = 6;
/// A whole number below this is the sum or the gap of some rows by chance, so a word must say that it is one.
const MIN_UNCUED: i64 = 100;

/// A claim that the table supports.
pub struct WorkedOut {
    pub claim: usize,
    pub operand: Option<Operand>,
    /// It counts or totals all the rows, so it is partial if they are.
    pub covers_all_rows: bool,
}

/// The attempt to work one figure out.
struct Attempt<'a> {
    bound: &'a BoundSentence<'a>,
    figure: &'a Mention,
    claim: usize,
    selections: Selections<'a>,
    columns: Vec<usize>,
}

pub fn find(bound: &BoundSentence, around: &Surroundings) -> Vec<WorkedOut> {
    let mut found = Vec::new();
    for figure in bound
        .mentions
        .iter()
        .filter(|figure| !figure.is_label() && bound.table.row_count() <= MAX_ROWS)
    {
        let Some(claim) = figure.claim.filter(|claim| !bound.claims[*claim].supported) else {
            continue;
        };
        // Half of a score, such as 29-13, is not worked out.
        if figure.whole.is_some() && bound.is_joined(figure) {
            continue;
        }
        if counts_by_a_condition(bound, around, figure) {
            found.push(WorkedOut {
                claim,
                operand: None,
                covers_all_rows: true,
            });
            continue;
        }
        let attempt = Attempt {
            bound,
            figure,
            claim,
            selections: Selections::near(bound, around, figure),
            columns: likely_columns(bound),
        };
        let is_a_total = bound
            .sentence
            .before(figure.tokens.start, 2)
            .iter()
            .any(|token| token.is(Cue::Total))
            && !attempt.is_percent();
        let of_rows = if is_a_total {
            None
        } else {
            attempt.change().or_else(|| attempt.across_columns())
        };
        let operand = of_rows
            .or_else(|| attempt.total_or_share())
            .or_else(|| attempt.mean());
        if operand.is_some() {
            found.push(WorkedOut {
                claim,
                operand,
                covers_all_rows: of_rows.is_none()
                    || bound.sentence.has(Cue::Total)
                    || bound.sentence.has(Cue::Mean),
            });
        }
    }
    found
}

impl Attempt<'_> {
    /// The gap, ratio or percent change between two sets of rows, in one column.
    fn change(&self) -> Option<Operand> {
        if !self.is_cued(self.figure.is_worked) {
            return None;
        }
        for pair in self.selections.pairs() {
            for &column in &self.columns {
                let (Some(first), Some(second)) = (
                    self.sum(&pair.first, column),
                    self.sum(&pair.second, column),
                ) else {
                    continue;
                };
                let direction = if second > first {
                    Trend::Rise
                } else {
                    Trend::Fall
                };
                if pair.is_in_time && self.trend().is_some_and(|stated| stated != direction) {
                    continue;
                }
                // A change in time is measured from the earlier period. Either of two rows may be the base.
                let from_second = || {
                    self.against(first, second, column)
                        .filter(|_| !pair.is_in_time)
                };
                if let Some(operand) = self.against(second, first, column).or_else(from_second) {
                    return Some(operand);
                }
            }
        }
        None
    }

    /// One column against another in the same rows: refunds as a share of orders, revenue less budget, or revenue per order.
    fn across_columns(&self) -> Option<Operand> {
        // "Revenue grew 33%" is no ratio of revenue to costs.
        let sentence = self.bound.sentence;
        let is_in_time = sentence
            .before(self.figure.tokens.start, 3)
            .iter()
            .any(|token| {
                token.is(Cue::Rose)
                    || token.is(Cue::Fell)
                    || ["up", "down"].contains(&token.folded.as_str())
            });
        let is_for_each = sentence.has(Cue::Mean) || sentence.has(Cue::Each);
        if is_in_time || !self.is_cued(self.figure.is_worked) {
            return None;
        }
        // Some two of many columns give any short percentage.
        let is_wide = self.bound.table.numeric_columns().count() > 2 * MAX_UNNAMED_COLUMNS;
        let mut sets = self.selections.sets();
        if sentence.has(Cue::Each) {
            sets.extend(self.each_row());
        }
        if sentence.has(Cue::Total) || sentence.has(Cue::Mean) {
            sets.push(self.all_rows());
        }
        for rows in sets.into_iter().filter(|_| !is_wide || !self.is_percent()) {
            let sums: Vec<(usize, Fixed)> = self
                .columns
                .iter()
                .filter_map(|column| Some((*column, self.sum(&rows, *column)?)))
                .collect();
            for &(column, value) in &sums {
                for &(_, base) in sums.iter().filter(|(other, _)| *other != column) {
                    let compared = || {
                        self.against(value, base, column)
                            .filter(|_| self.figure.is_worked || !self.is_percent())
                    };
                    let for_each = || {
                        self.accept(fixed::ratio(value, base)?, self.unit(column))
                            .filter(|_| is_for_each)
                    };
                    if let Some(operand) =
                        self.share(value, base).or_else(compared).or_else(for_each)
                    {
                        return Some(operand);
                    }
                }
            }
        }
        None
    }

    /// What some rows come to, or their share of the column.
    fn total_or_share(&self) -> Option<Operand> {
        if self.trend().is_some() && self.is_percent()
            || !self.is_cued(self.bound.sentence.has(Cue::Total))
        {
            return None;
        }
        let all = self.all_rows();
        // "About 20% each" may be any row's share.
        let is_of_each = self.is_percent() && self.bound.sentence.has(Cue::Each);
        let each_row = self.each_row().filter(|_| is_of_each);
        for rows in self
            .selections
            .sets()
            .into_iter()
            .chain(self.selections.rest())
            .chain(each_row)
        {
            for &column in &self.columns {
                let (Some(sum), Some(whole)) = (self.sum(&rows, column), self.sum(&all, column))
                else {
                    continue;
                };
                let total = || {
                    self.accept(sum, self.unit(column))
                        .filter(|_| rows.len() > 1)
                };
                if let Some(operand) = self.share(sum, whole).or_else(total) {
                    return Some(operand);
                }
            }
        }
        // Each column may be one part of a whole, as channels are of tickets.
        let of_all_columns = self
            .bound
            .table
            .numeric_columns()
            .map(|column| self.sum(&all, column))
            .sum::<Option<Fixed>>()?;
        let is_exact_count = self.figure.whole.map(fixed::from_whole) == Some(of_all_columns);
        let is_whole = self.bound.table.source.partial_tools.is_empty();
        self.accept(of_all_columns, Unit::None)
            .filter(|_| is_exact_count && is_whole && self.columns.len() > 1)
    }

    /// The mean of a column, or of some rows of it, after "average" or before "a month".
    fn mean(&self) -> Option<Operand> {
        let sentence = self.bound.sentence;
        let is_a_rate = sentence
            .after(self.figure.tokens.end, 3)
            .windows(2)
            .any(|pair| matches!(pair[0].folded.as_str(), "a" | "per") && pair[1].is(Cue::Period));
        if !sentence.has(Cue::Mean) && !is_a_rate {
            return None;
        }
        let all = self.all_rows();
        self.selections
            .sets()
            .into_iter()
            .chain([all])
            .find_map(|rows| {
                self.columns.iter().find_map(|&column| {
                    let count = self
                        .bound
                        .table
                        .values_of(column)
                        .filter(|(row, _)| rows.contains(row))
                        .count();
                    self.accept(self.sum(&rows, column)? / count as Fixed, self.unit(column))
                })
            })
    }

    /// The gap, the multiple or the percent change from `base`, whichever the figure is written as.
    fn against(&self, value: Fixed, base: Fixed, column: usize) -> Option<Operand> {
        self.accept(value - base, self.unit(column))
            .or_else(|| self.accept(fixed::ratio(value, base)?, Unit::Times))
            .or_else(|| {
                self.share(value - base, base)
                    .filter(|_| self.figure.is_worked || self.trend().is_some())
            })
    }

    fn share(&self, part: Fixed, whole: Fixed) -> Option<Operand> {
        self.accept(
            fixed::scale(fixed::ratio(part, whole)?, 100)?,
            Unit::Percent,
        )
    }

    fn accept(&self, value: Fixed, unit: Unit) -> Option<Operand> {
        derive::from_value(self.bound.claims, self.claim, value, unit)
    }

    /// None if none of the rows has a value there.
    fn sum(&self, rows: &RowSet, column: usize) -> Option<Fixed> {
        let values = self
            .bound
            .table
            .values_of(column)
            .filter(|(row, _)| rows.contains(row));
        values
            .map(|(_, value)| value)
            .reduce(|sum, value| sum + value)
    }

    fn all_rows(&self) -> RowSet {
        (0..self.bound.table.row_count()).collect()
    }

    /// Only a short table is gone through so.
    fn each_row(&self) -> impl Iterator<Item = RowSet> {
        (0..self.bound.table.row_count().min(MAX_ROWS_EACH)).map(|row| RowSet::from([row]))
    }

    fn unit(&self, column: usize) -> Unit {
        self.bound.table.columns[column].unit
    }

    fn is_percent(&self) -> bool {
        self.bound.claims[self.claim]
            .figure
            .quantities()
            .any(|quantity| quantity.unit == Unit::Percent)
    }

    fn is_cued(&self, has_cue: bool) -> bool {
        has_cue
            || self.trend().is_some()
            || self.figure.whole.is_none_or(|number| number >= MIN_UNCUED)
    }

    fn trend(&self) -> Option<Trend> {
        let before = self
            .bound
            .sentence
            .before(self.figure.tokens.start, 3)
            .iter()
            .rev();
        let mut senses = before.flat_map(|token| token.word.senses);
        let of_words = senses.find_map(|sense| match sense {
            Sense::Rise => Some(Trend::Rise),
            Sense::Fall => Some(Trend::Fall),
            _ => None,
        });
        self.bound.claims[self.claim].trend.or(of_words)
    }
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

/// All the numeric columns if they are few, and otherwise those that the sentence names.
fn likely_columns(bound: &BoundSentence) -> Vec<usize> {
    let are_few = bound.table.numeric_columns().count() <= MAX_UNNAMED_COLUMNS;
    let likely = bound
        .table
        .numeric_columns()
        .filter(|column| are_few || bound.uses_heading(*column));
    likely.take(2 * MAX_UNNAMED_COLUMNS).collect()
}
