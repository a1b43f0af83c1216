//! The sets of rows that a sentence picks out: "EMEA", "Q2", "EMEA in Q2", and "the quarter before".

use std::collections::BTreeSet;

use super::Surroundings;
use super::mentions::{BoundSentence, Mention};
use super::table::IndexedTable;
use crate::evidence::figure::words::Cue;

/// Given enough sets of rows, some sum or change among them equals any figure by chance.
const MAX_LABELS: usize = 4;
const MONTHS_IN_A_YEAR: i32 = 12;

/// Rows, by their numbers.
pub type RowSet = BTreeSet<usize>;

/// What the names and dates near one figure pick out.
pub struct Selections<'a> {
    table: &'a IndexedTable<'a>,
    /// Each with the column that it is named in, nearest first.
    labels: Vec<(RowSet, usize)>,
}

/// Two sets of rows that may be set against each other.
pub struct RowPair {
    pub first: RowSet,
    pub second: RowSet,
    /// `second` is a later period than `first`.
    pub is_in_time: bool,
}

/// Orders the periods of one column.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum PeriodKey {
    /// Months since the year 0, and the day.
    Date(i32, i8),
    /// Such as `2026-Q1`.
    Text(String),
}

impl<'a> Selections<'a> {
    pub fn near(bound: &'a BoundSentence, around: &Surroundings, figure: &Mention) -> Self {
        let is_some_rows = |name: &&Mention| {
            name.is_label() && (1..bound.table.row_count()).contains(&name.rows.len())
        };
        let mut names: Vec<&Mention> = bound
            .mentions
            .iter()
            .filter(is_some_rows)
            .filter(|name| name.is_strong || name.is_whole_cell || bound.stands_out(name))
            .collect();
        names.sort_by_key(|name| (name.clause != figure.clause, name.distance(figure)));
        if names.is_empty() {
            names.extend(
                around
                    .question
                    .iter()
                    .filter(is_some_rows)
                    .filter(|name| name.is_strong),
            );
        }
        let mut labels: Vec<_> = names
            .into_iter()
            .map(|name| (name.rows.clone(), name.cells[0].column))
            .collect();
        labels.dedup();
        labels.truncate(MAX_LABELS);
        // The rows of so small a table need no naming, unless they are only some of those that matched.
        if bound.table.row_count() <= 2
            && bound.table.source.partial_tools.is_empty()
            && labels.len() < 2
        {
            labels = (0..bound.table.row_count())
                .map(|row| (RowSet::from([row]), 0))
                .collect();
        }
        Self {
            table: bound.table,
            labels,
        }
    }

    /// Each label's rows, those that two labels share, and those of several labels of one column together.
    pub fn sets(&self) -> Vec<RowSet> {
        let mut sets = Vec::new();
        for (position, (rows, column)) in self.labels.iter().enumerate() {
            sets.push(rows.clone());
            let mut together = rows.clone();
            for (other, other_column) in &self.labels[..position] {
                if other_column == column && other.is_disjoint(rows) {
                    together.extend(other);
                } else {
                    sets.push(rows & other);
                }
            }
            sets.push(together);
        }
        sets.sort();
        sets.dedup();
        sets.retain(|rows| !rows.is_empty());
        sets
    }

    /// All the rows but those of the nearest label, as in "outside the US".
    pub fn rest(&self) -> Option<RowSet> {
        let (named, _) = self.labels.first()?;
        Some(
            (0..self.table.row_count())
                .filter(|row| !named.contains(row))
                .collect(),
        )
    }

    /// Two labels of one column, or a period and the one before, in all the rows or in those of another label.
    pub fn pairs(&self) -> Vec<RowPair> {
        let mut pairs = Vec::new();
        for (position, (rows, column)) in self.labels.iter().enumerate() {
            let key = self.key_of_set(rows, *column);
            for (other, _) in self.labels[..position]
                .iter()
                .filter(|(other, other_column)| other_column == column && other.is_disjoint(rows))
            {
                let (first, second) = if self.key_of_set(other, *column) < key {
                    (other, rows)
                } else {
                    (rows, other)
                };
                pairs.push((
                    RowPair {
                        first: first.clone(),
                        second: second.clone(),
                        is_in_time: key.is_some(),
                    },
                    *column,
                ));
            }
            for first in self.earlier_periods(rows, *column) {
                pairs.push((
                    RowPair {
                        first,
                        second: rows.clone(),
                        is_in_time: true,
                    },
                    *column,
                ));
            }
        }
        pairs.extend(self.first_and_last_periods());

        let mut scoped = Vec::new();
        for (pair, column) in pairs {
            for (scope, _) in self
                .labels
                .iter()
                .filter(|(_, other_column)| *other_column != column)
            {
                scoped.push(RowPair {
                    first: &pair.first & scope,
                    second: &pair.second & scope,
                    ..pair
                });
            }
            scoped.push(pair);
        }
        scoped.retain(|pair| !pair.first.is_empty() && !pair.second.is_empty());
        scoped
    }

    /// As many periods just before these, and the same ones a year earlier.
    fn earlier_periods(&self, rows: &RowSet, column: usize) -> Vec<RowSet> {
        let keys = self.keys(column);
        let own: BTreeSet<&PeriodKey> = rows.iter().filter_map(|row| keys[*row].as_ref()).collect();
        let all: BTreeSet<&PeriodKey> = keys.iter().flatten().collect();
        let before: Vec<PeriodKey> = all
            .into_iter()
            .rev()
            .filter(|key| Some(key) < own.first())
            .take(own.len())
            .cloned()
            .collect();
        let year_before = own.iter().filter_map(|key| match key {
            PeriodKey::Date(month, day) => Some(PeriodKey::Date(month - MONTHS_IN_A_YEAR, *day)),
            PeriodKey::Text(_) => None,
        });
        vec![
            rows_with(&keys, &before),
            rows_with(&keys, &year_before.collect::<Vec<_>>()),
        ]
    }

    /// "SMB was up 2%" names no period, and then means the whole span of the table, or its last step.
    fn first_and_last_periods(&self) -> Vec<(RowPair, usize)> {
        let mut pairs = Vec::new();
        for column in (0..self.table.columns.len())
            .filter(|column| self.is_of_periods(*column))
            .take(1)
        {
            let keys = self.keys(column);
            let all: Vec<PeriodKey> = keys
                .iter()
                .flatten()
                .cloned()
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect();
            let [earlier @ .., last] = &all[..] else {
                continue;
            };
            let second = rows_with(&keys, std::slice::from_ref(last));
            let names_another = self
                .labels
                .iter()
                .any(|(rows, named)| *named == column && *rows != second);
            for first in earlier
                .first()
                .into_iter()
                .chain(earlier.last())
                .filter(|_| !names_another)
            {
                let first = rows_with(&keys, std::slice::from_ref(first));
                pairs.push((
                    RowPair {
                        first,
                        second: second.clone(),
                        is_in_time: true,
                    },
                    column,
                ));
            }
        }
        pairs
    }

    fn key_of_set(&self, rows: &RowSet, column: usize) -> Option<PeriodKey> {
        self.keys(column).swap_remove(*rows.first()?)
    }

    fn is_of_periods(&self, column: usize) -> bool {
        let indexed = &self.table.columns[column];
        !indexed.is_numeric
            && (indexed.has(Cue::Period)
                || self
                    .table
                    .dates
                    .iter()
                    .any(|(_, cell)| cell.column == column))
    }

    /// By row. They are all None unless the column is of periods.
    fn keys(&self, column: usize) -> Vec<Option<PeriodKey>> {
        if !self.is_of_periods(column) {
            return vec![None; self.table.row_count()];
        }
        let cells = self.table.source.table.column(column);
        let mut keys: Vec<_> = cells
            .map(|cell| Some(PeriodKey::Text(cell.to_string())))
            .collect();
        for (date, cell) in self
            .table
            .dates
            .iter()
            .filter(|(_, cell)| cell.column == column)
        {
            let months =
                i32::from(date.year.unwrap_or(0)) * MONTHS_IN_A_YEAR + i32::from(date.month);
            keys[cell.row] = Some(PeriodKey::Date(months, date.day.unwrap_or(0)));
        }
        keys
    }
}

fn rows_with(keys: &[Option<PeriodKey>], wanted: &[PeriodKey]) -> RowSet {
    let wanted: BTreeSet<&PeriodKey> = wanted.iter().collect();
    (0..keys.len())
        .filter(|row| keys[*row].as_ref().is_some_and(|key| wanted.contains(key)))
        .collect()
}
