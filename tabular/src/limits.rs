//! The caps on a query and on its result.

use std::time::Duration;

use crate::{Cell, Table};

/// How much one query may take and give back.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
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

impl Default for Limits {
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
    pub fn new(limits: &Limits) -> Self {
        Self {
            table: Table::default(),
            max_rows: limits.rows,
            bytes_left: limits.bytes,
        }
    }

    /// Adds a row, or returns false if it does not fit.
    pub fn push(&mut self, cells: impl IntoIterator<Item = Cell>) -> bool {
        if self.table.truncated || self.table.rows.len() >= self.max_rows {
            self.table.truncated = true;
            return false;
        }
        let mut row = Vec::new();
        for cell in cells {
            let Some(bytes_left) = self.bytes_left.checked_sub(json_size(&cell)) else {
                self.table.truncated = true;
                return false;
            };
            self.bytes_left = bytes_left;
            row.push(cell);
        }
        self.table.rows.push(row);
        true
    }

    pub fn finish(self, columns: Vec<String>) -> Table {
        Table {
            columns,
            ..self.table
        }
    }
}

fn json_size(cell: &Cell) -> usize {
    match cell {
        Cell::Null | Cell::Bool(_) => "false,".len(),
        Cell::Number(number) => number.as_str().len() + ",".len(),
        Cell::Text(text) => text.len() + "\"\",".len(),
    }
}
