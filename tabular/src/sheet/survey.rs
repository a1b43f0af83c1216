//! The first pass over a sheet's rows, which finds its columns' types and the rows that are not data.

use super::column::ColumnSurvey;
use super::options::{Findings, SheetError, TotalRows};
use super::totals::{Stretch, TOTAL_WORD, TotalSearch};
use crate::csv::SheetRow;
use crate::number_survey::NumberSurvey;

/// Up to this many cells, each row is held and looked at as a possible total. Past it, only rows that are
/// labelled like one are, until as many again are held, and those at the foot of the sheet.
const MAX_HELD_CELLS: usize = 100_000;
const FOOT_BYTES: usize = 16 << 10;
const NOTE_OPENINGS: [&str; 9] = [
    "*",
    "#",
    "©",
    "source",
    "note",
    "quelle",
    "exported",
    "generated",
    "printed",
];
const MIN_WORDS_OF_NOTE: usize = 4;

/// What has been seen of a sheet's rows.
pub(super) struct SheetSurvey<'a> {
    text: &'a str,
    pub columns: Vec<ColumnSurvey>,
    pub rows: usize,
    /// A file that a program wrote row by row has neither totals nor notes.
    has_only_data: bool,
    stretches: Vec<Stretch>,
    held_cells: usize,
    /// Where the next word that could label a total starts.
    next_total_word: usize,
}

impl<'a> SheetSurvey<'a> {
    pub fn new(text: &'a str, columns: Vec<ColumnSurvey>, has_only_data: bool) -> Self {
        Self {
            text,
            columns,
            rows: 0,
            has_only_data,
            stretches: Vec::new(),
            held_cells: 0,
            next_total_word: 0,
        }
    }

    pub fn add(&mut self, row: &SheetRow) {
        self.rows += 1;
        if !self.has_only_data && self.may_not_be_data(row) {
            self.hold(row);
            return;
        }
        if self.stretches.last().is_none_or(|last| last.row.is_some()) {
            self.stretches.push(Stretch {
                row: None,
                rows: 0,
                values: vec![None; self.columns.len()],
                is_total: false,
            });
        }
        let Some(run) = self.stretches.last_mut() else {
            return;
        };
        run.rows += 1;
        for ((column, field), sums) in self
            .columns
            .iter_mut()
            .zip(row.fields())
            .zip(&mut run.values)
        {
            if let Some([point, comma]) = column.add(field, row.line) {
                let sums = sums.get_or_insert([0.0; 2]);
                sums[0] += point;
                sums[1] += comma;
            }
        }
    }

    /// Decides about the rows that were held, and gives the lines of those that are not data, in order.
    pub fn finish(
        &mut self,
        totals: Option<TotalRows>,
        findings: &mut Findings,
    ) -> Result<Vec<usize>, SheetError> {
        if totals != Some(TotalRows::Keep) {
            let label_columns = self.label_columns();
            for doubtful in TotalSearch::new(&mut self.stretches, &label_columns).run() {
                let stretch = &mut self.stretches[doubtful.at];
                if let (None, Some(row)) = (totals, &stretch.row) {
                    let problem =
                        format!(r#"{}; set `totals` to "drop" or "keep""#, doubtful.cause);
                    return Err(findings.error(row.line, problem));
                }
                stretch.is_total = true;
            }
        }
        let first_note = self.first_footnote();
        let mut left_out = Vec::new();
        for (at, stretch) in self.stretches.iter().enumerate() {
            let Some(row) = &stretch.row else { continue };
            if stretch.is_total || at >= first_note {
                let what = if stretch.is_total {
                    "a total"
                } else {
                    "a note"
                };
                findings.note(row.line, format!("it is {what}, and is left out"));
                left_out.push(row.line);
                continue;
            }
            for (column, field) in self.columns.iter_mut().zip(row.fields()) {
                column.add(field, row.line);
            }
        }
        self.rows -= left_out.len();
        Ok(left_out)
    }

    fn may_not_be_data(&mut self, row: &SheetRow) -> bool {
        if self.held_cells < MAX_HELD_CELLS
            || self.rows == 1
            || row.bytes.end + FOOT_BYTES > self.text.len()
        {
            return true;
        }
        if self.held_cells >= 2 * MAX_HELD_CELLS {
            return false;
        }
        if self.next_total_word < row.bytes.start {
            let found = TOTAL_WORD.find_at(self.text, row.bytes.start);
            self.next_total_word = found.map_or(usize::MAX, |found| found.start());
        }
        self.next_total_word < row.bytes.end || row.field(0).is_empty()
    }

    fn hold(&mut self, row: &SheetRow) {
        self.held_cells += self.columns.len();
        let value = |column| NumberSurvey::default().add(row.field(column), row.line);
        let values = (0..self.columns.len()).map(value).collect();
        self.stretches.push(Stretch {
            row: Some(row.clone()),
            rows: 1,
            values,
            is_total: false,
        });
    }

    /// The first two columns that most rows fill with something other than a number.
    fn label_columns(&self) -> Vec<usize> {
        let held = || {
            self.stretches
                .iter()
                .filter_map(|stretch| Some((stretch.row.as_ref()?, &stretch.values)))
        };
        let is_label = |column: &usize| {
            let labels = held().filter(|(row, values)| {
                values[*column].is_none() && !row.field(*column).is_empty()
            });
            labels.count() * 2 > held().count()
        };
        (0..self.columns.len()).filter(is_label).take(2).collect()
    }

    /// Where the notes below the table start. A last row with one cell is data, unless something sets it apart.
    fn first_footnote(&self) -> usize {
        let mut first = self.stretches.len();
        for (at, stretch) in self.stretches.iter().enumerate().rev() {
            let Some(row) = &stretch.row else { break };
            let mut fields = row.filled_fields();
            let (Some(text), None) = (fields.next(), fields.next()) else {
                break;
            };
            if self.columns.len() == 1 || stretch.values.iter().any(Option::is_some) || at == 0 {
                break;
            }
            let lower_case = text.to_lowercase();
            let reads_like_note = NOTE_OPENINGS
                .iter()
                .any(|opening| lower_case.starts_with(opening))
                || (row.len() == 1 && text.split_whitespace().count() >= MIN_WORDS_OF_NOTE);
            if row.follows_gap || reads_like_note || self.stretches[at - 1].is_total {
                first = at;
            }
        }
        first
    }
}
