//! Finds a sheet's header among its first rows, below any titles.

use super::date_survey::is_date;
use super::options::{Findings, SheetError};
use crate::csv::SheetRow;
use crate::numbers::{self, Decimal, UnitFamily, is_blank_mark};

/// How far down a header is looked for.
const MAX_TITLE_ROWS: usize = 20;

/// The columns' names, and where the data starts.
pub(super) struct Header {
    pub names: Vec<String>,
    /// The line of its last row. Zero if the sheet has no header.
    pub last_line: usize,
    /// As it is written, to know it if it comes again.
    pub row: Option<SheetRow>,
}

#[derive(Clone, Copy, PartialEq)]
enum FieldKind {
    Blank,
    Number,
    Date,
    Words,
}

/// The sheet's first rows, with what each field is.
struct Top<'a> {
    rows: &'a [SheetRow],
    kinds: Vec<Vec<FieldKind>>,
    /// The most fields that any row fills.
    widest: usize,
}

impl Header {
    /// The header that is this row, whatever it looks like.
    pub fn given(row: &SheetRow) -> Self {
        Self::of_rows(std::slice::from_ref(row))
    }

    pub fn find(rows: &[SheetRow], findings: &mut Findings) -> Result<Self, SheetError> {
        let top = Top::new(rows);
        let first = top.first_below_titles();
        let row = &rows[first];
        if top.is_data(first) {
            if first > 0 {
                return Err(findings.error(
                    row.line,
                    "it looks like data and not a header; set `header_line` or `delimiter`",
                ));
            }
            findings.note(row.line, "it is data, so the columns are named by number; set `header_line` if it is a header");
            let width = rows.iter().map(SheetRow::len).max().unwrap_or(0);
            return Ok(Self {
                names: vec![String::new(); width],
                last_line: 0,
                row: None,
            });
        }
        let mut start = first;
        let mut end = first + 1;
        while end < rows.len() && end - first < 3 && top.continues_header(end) {
            end += 1;
        }
        // Names that repeat are told apart by the sparse row above them, which was taken for a title.
        if end == first + 1
            && first > 0
            && !row.follows_gap
            && has_repeats(row)
            && rows[first - 1].width() > 1
        {
            start -= 1;
        }
        Ok(Self::of_rows(&rows[start..end]))
    }

    /// Each column is named by all the rows' texts. A name in an upper row reaches right until the next.
    fn of_rows(rows: &[SheetRow]) -> Self {
        let width = rows.iter().map(SheetRow::len).max().unwrap_or(0);
        let last = &rows[rows.len() - 1];
        let mut parts = vec![Vec::<&str>::new(); width];
        for row in rows {
            let reaches_right = row.line != last.line && has_repeats(last) && !has_repeats(row);
            let mut text = "";
            for (at, column) in parts.iter_mut().enumerate() {
                if !row.field(at).is_empty() || !reaches_right || last.field(at).is_empty() {
                    text = row.field(at);
                }
                if !text.is_empty() && column.last() != Some(&text) {
                    column.push(text);
                }
            }
        }
        let name = |parts: &Vec<&str>| {
            parts
                .join(" ")
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
        };
        Self {
            names: parts.iter().map(name).collect(),
            last_line: last.line,
            row: Some(last.clone()),
        }
    }
}

impl<'a> Top<'a> {
    fn new(rows: &'a [SheetRow]) -> Self {
        Self {
            rows,
            kinds: rows
                .iter()
                .map(|row| row.fields().map(kind).collect())
                .collect(),
            widest: rows
                .iter()
                .map(|row| row.filled_fields().count())
                .max()
                .unwrap_or(0),
        }
    }

    fn first_below_titles(&self) -> usize {
        let mut first = 0;
        while first + 1 < self.rows.len() && self.is_title(first) {
            first += 1;
        }
        // A block such as `Account,1234` can be as wide as the table. An empty line then sets it apart.
        let below_gap =
            (first + 1..self.rows.len().min(MAX_TITLE_ROWS)).find(|&at| self.rows[at].follows_gap);
        match below_gap {
            Some(at)
                if self.is_sure_header(at)
                    && (first..at).all(|above| self.is_label_and_value(above, at)) =>
            {
                at
            }
            _ => first,
        }
    }

    /// A title fills one cell, or up to half of what the rows below do. A header with gaps is as wide as they are.
    fn is_title(&self, at: usize) -> bool {
        let row = &self.rows[at];
        let filled = row.filled_fields().count();
        // A header may leave its first cell empty, above the rows' labels.
        if filled + usize::from(row.field(0).is_empty()) >= self.widest {
            return false;
        }
        let is_above_data = !self.rows[at + 1].follows_gap && self.is_data(at + 1);
        let is_sparse = filled <= self.widest / 2
            && (row.width() <= 2 || self.is_sure_header(at + 1) || self.rows[at + 1].follows_gap);
        filled == 1 || (is_sparse && !is_above_data)
    }

    fn is_label_and_value(&self, at: usize, header: usize) -> bool {
        let row = &self.rows[at];
        let repeats_header = row.fields().eq(self.rows[header].fields());
        let is_table = at + 2 < header
            && self.kinds[at + 1..header]
                .iter()
                .all(|kinds| kinds.contains(&FieldKind::Number));
        row.filled_fields().count() <= (self.widest / 2).max(2) && !repeats_header && !is_table
    }

    /// Whether it has words above every column of numbers or dates, and there is such a column.
    fn is_sure_header(&self, at: usize) -> bool {
        let typed = self.typed_columns(at);
        !typed.is_empty()
            && typed
                .iter()
                .all(|&(column, _)| self.kind(at, column) == FieldKind::Words)
    }

    /// Whether it has numbers and dates just where the rows below have them. Years and counts can be names.
    fn is_data(&self, at: usize) -> bool {
        let mut typed = self.typed_columns(at);
        typed.retain(|&(column, _)| self.kind(at, column) != FieldKind::Blank);
        if typed.is_empty()
            || typed
                .iter()
                .any(|&(column, kind)| self.kind(at, column) != kind)
        {
            return false;
        }
        let whole = |row: usize, column: usize| self.rows[row].field(column).parse::<i64>().ok();
        let is_year =
            |row, column| whole(row, column).is_some_and(|year| (1900..=2100).contains(&year));
        let are_years = typed
            .iter()
            .all(|&(column, _)| is_year(at, column) && !is_year(at + 1, column));
        let counts_up = |pair: &[(usize, FieldKind)]| {
            let next = whole(at, pair[0].0).and_then(|number| number.checked_add(1));
            next.is_some() && next == whole(at, pair[1].0)
        };
        let is_a_series = typed.len() >= 3 && typed.windows(2).all(counts_up);
        !are_years && !is_a_series
    }

    /// Whether the row is a lower part of the header: names below merged ones, or units.
    fn continues_header(&self, at: usize) -> bool {
        let row = &self.rows[at];
        let above = &self.rows[at - 1];
        let is_unit = |field: &str| {
            UnitFamily::of(field).is_some()
                || (field.starts_with(['(', '[']) && kind(field) == FieldKind::Words)
        };
        let typed = self.typed_columns(at);
        if row.follows_gap || typed.is_empty() {
            return false;
        }
        if row.filled_fields().all(is_unit) {
            return true;
        }
        let has_gap_above = typed
            .iter()
            .any(|&(column, _)| above.field(column).is_empty());
        let is_all_names = typed.iter().all(|&(column, _)| {
            self.kind(at, column) == FieldKind::Words
                || (row.field(column).is_empty() && !above.field(column).is_empty())
        });
        let names_below = typed
            .iter()
            .filter(|&&(column, _)| self.kind(at, column) == FieldKind::Words)
            .count();
        let has_years_below =
            !self.is_data(at) && has_repeats(row) && row.filled_fields().count() > 2;
        (has_gap_above || has_repeats(above))
            && ((is_all_names && names_below > 1) || has_years_below)
    }

    /// The columns in which most fields below this row are numbers, or most are dates.
    fn typed_columns(&self, at: usize) -> Vec<(usize, FieldKind)> {
        let width = self.kinds.iter().map(Vec::len).max().unwrap_or(0);
        let mut typed = Vec::new();
        for column in 0..width {
            let count = |kind| {
                (at + 1..self.rows.len())
                    .filter(|&row| self.kind(row, column) == kind)
                    .count()
            };
            for kind in [FieldKind::Number, FieldKind::Date] {
                if count(kind) * 2 > self.rows.len() - at - 1 - count(FieldKind::Blank) {
                    typed.push((column, kind));
                }
            }
        }
        typed
    }

    fn kind(&self, row: usize, column: usize) -> FieldKind {
        self.kinds[row]
            .get(column)
            .copied()
            .unwrap_or(FieldKind::Blank)
    }
}

fn kind(field: &str) -> FieldKind {
    if field.is_empty() || (is_blank_mark(field) && !field.starts_with(char::is_alphabetic)) {
        FieldKind::Blank
    } else if Decimal::ALL
        .into_iter()
        .any(|decimal| numbers::amount(field, decimal).is_some())
    {
        FieldKind::Number
    } else if is_date(field) {
        FieldKind::Date
    } else {
        FieldKind::Words
    }
}

fn has_repeats(row: &SheetRow) -> bool {
    let mut seen = std::collections::HashSet::new();
    !row.filled_fields().all(|field| seen.insert(field))
}
