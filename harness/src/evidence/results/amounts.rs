//! The numbers in a column, also where they are written as text.

use tabular::numbers::{self, Decimal};
use tabular::{Cell, Table};

use crate::evidence::fixed::{self, Fixed};

/// Turns each column whose text is all amounts, such as `$1,200.50`, into numbers that can be summed.
pub fn with_numbers(mut table: Table) -> Table {
    for column in 0..table.columns.len() {
        let Some(numbers) = text_as_numbers(&table, column) else {
            continue;
        };
        for (row, number) in table.rows.iter_mut().zip(numbers) {
            row[column] = number;
        }
    }
    table
}

/// The column's exact sum, if it holds only numbers and gaps.
pub fn column_sum(table: &Table, column: usize) -> Option<Fixed> {
    match text_as_numbers(table, column) {
        Some(numbers) => sum(numbers.iter()),
        None => sum(table.rows.iter().map(|row| &row[column])),
    }
}

fn sum<'a>(cells: impl Iterator<Item = &'a Cell>) -> Option<Fixed> {
    let mut total: Option<Fixed> = None;
    for cell in cells {
        match cell {
            Cell::Null => {}
            Cell::Number(number) => {
                let value = fixed::parse(number.as_str())?;
                total = Some(total.unwrap_or(0).checked_add(value)?);
            }
            _ => return None,
        }
    }
    total.filter(|total| fixed::in_range(*total))
}

/// The column as numbers, if it holds text and all of that is amounts with one decimal sign.
fn text_as_numbers(table: &Table, column: usize) -> Option<Vec<Cell>> {
    let cells = || table.rows.iter().map(|row| &row[column]);
    if !cells().any(|cell| matches!(cell, Cell::Text(_))) {
        return None;
    }
    let numbers: Vec<_> = Decimal::ALL
        .into_iter()
        .find_map(|decimal| cells().map(|cell| as_number(cell, decimal)).collect())?;
    let has_number = numbers.iter().any(|cell| matches!(cell, Cell::Number(_)));
    has_number.then_some(numbers)
}

/// `None` if the cell is text that is neither an amount nor a gap.
fn as_number(cell: &Cell, decimal: Decimal) -> Option<Cell> {
    match cell {
        Cell::Text(text) if matches!(text.as_str(), "" | "-" | "—" | "NULL") => Some(Cell::Null),
        Cell::Text(text) => Some(Cell::Number(numbers::amount(text, decimal)?.number)),
        other => Some(other.clone()),
    }
}
