//! A table whose numbers keep every digit.

use serde::{Deserialize, Serialize};

use crate::{Cell, CellRef, Rows};

/// Named columns, and rows of cells.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Rows,
    /// Whether rows were left out.
    pub truncated: bool,
}

impl Table {
    pub fn new(columns: Vec<String>, rows: Rows) -> Self {
        Self {
            columns,
            rows,
            truncated: false,
        }
    }

    pub fn column(&self, at: usize) -> impl Iterator<Item = CellRef<'_>> + Clone {
        self.rows.iter().map(move |row| row.cell(at))
    }

    /// Puts what `replace` gives, where it gives anything, in place of each cell. It is told the cell's column.
    pub fn replace_cells<E>(
        &mut self,
        mut replace: impl FnMut(usize, CellRef<'_>) -> Result<Option<Cell>, E>,
    ) -> Result<(), E> {
        let mut rows = Rows::default();
        for row in self.rows.iter() {
            for (column, cell) in row.cells().enumerate() {
                let replacement = replace(column, cell)?;
                rows.push_cell(replacement.as_ref().map_or(cell, Cell::borrowed));
            }
            rows.end_row();
        }
        self.rows = rows;
        Ok(())
    }
}
