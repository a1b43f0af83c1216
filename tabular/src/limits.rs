//! The caps on a query and on its result.

use std::time::Duration;

use crate::{Cell, CellRef, Table};

/// Whatever the settings say, a result must fit in [`Rows`](crate::Rows).
const MAX_BYTES: usize = 1_000 << 20;

/// How much one query may take and give back.
#[derive(Clone, Copy, Debug)]
pub struct QueryLimits {
    pub time: Duration,
    /// Working memory in bytes, for sorting, grouping and values.
    pub memory: usize,
    pub rows: usize,
    /// The size of the result, roughly as it would be in JSON.
    pub bytes: usize,
}

/// Gathers rows up to the row and byte caps. `truncated` is set only when a row was really turned away.
pub struct RowCollector {
    table: Table,
    max_rows: usize,
    bytes_left: usize,
}

impl Default for QueryLimits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(10),
            memory: 256 << 20,
            rows: 5_000,
            bytes: 4 << 20,
        }
    }
}

impl RowCollector {
    pub fn new(limits: &QueryLimits) -> Self {
        Self {
            table: Table::default(),
            max_rows: limits.rows,
            bytes_left: limits.bytes.min(MAX_BYTES),
        }
    }

    /// Adds a row, or returns false if it does not fit.
    pub fn push(&mut self, cells: impl IntoIterator<Item = Cell>) -> bool {
        cells
            .into_iter()
            .all(|cell| self.push_cell(cell.borrowed()))
            && self.end_row()
    }

    /// As [`Self::push`], for cells that lie elsewhere.
    pub fn push_borrowed<'a>(&mut self, cells: impl IntoIterator<Item = CellRef<'a>>) -> bool {
        cells.into_iter().all(|cell| self.push_cell(cell)) && self.end_row()
    }

    fn push_cell(&mut self, cell: CellRef<'_>) -> bool {
        let rows = &mut self.table.rows;
        match self.bytes_left.checked_sub(json_size(cell)) {
            Some(bytes_left) if !self.table.truncated && rows.len() < self.max_rows => {
                self.bytes_left = bytes_left;
                rows.push_cell(cell);
            }
            _ => {
                rows.truncate(rows.len());
                self.table.truncated = true;
            }
        }
        !self.table.truncated
    }

    fn end_row(&mut self) -> bool {
        self.table.rows.end_row();
        true
    }

    pub fn finish(self, columns: Vec<String>) -> Table {
        Table {
            columns,
            ..self.table
        }
    }
}

fn json_size(cell: CellRef<'_>) -> usize {
    match cell {
        CellRef::Null | CellRef::Bool(_) => "false,".len(),
        CellRef::Number(digits) => digits.len() + ",".len(),
        CellRef::Text(text) => text.len() + "\"\",".len(),
    }
}
