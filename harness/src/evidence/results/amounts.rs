//! The numbers in a column, also where they are written as text.

use std::convert::Infallible;

use tabular::number_survey::{NumberFormat, format_of_column};
use tabular::{Cell, CellRef, Table};

use crate::evidence::fixed::{self, Fixed};

/// Turns each column whose text is all amounts in one unit, such as `$1,200.50`, into numbers.
pub fn with_numbers(mut table: Table) -> Table {
    let formats: Vec<_> = (0..table.columns.len())
        .map(|column| format_of(&table, column))
        .collect();
    if formats.iter().any(Option::is_some) {
        let mut scratch = String::new();
        let Ok(()) = table.replace_cells(|column, cell| {
            let number = formats[column]
                .as_ref()
                .map(|format| Cell::from(as_number(cell, format, &mut scratch)));
            Ok::<_, Infallible>(number)
        });
    }
    table
}

/// The column's exact sum, if it holds only numbers and gaps.
pub fn column_sum(table: &Table, column: usize) -> Option<Fixed> {
    sum_in_format(table, column, format_of(table, column).as_ref())
}

pub fn sum_in_format(table: &Table, column: usize, format: Option<&NumberFormat>) -> Option<Fixed> {
    let mut scratch = String::new();
    let mut total: Option<Fixed> = None;
    for cell in table.column(column) {
        let cell = match format {
            Some(format) => as_number(cell, format, &mut scratch),
            None => cell,
        };
        if cell != CellRef::Null {
            total = Some(
                total
                    .unwrap_or(0)
                    .checked_add(fixed::parse(cell.as_digits()?)?)?,
            );
        }
    }
    total.filter(|total| fixed::in_range(*total))
}

pub fn format_of(table: &Table, column: usize) -> Option<NumberFormat> {
    format_of_column(&table.columns[column], table.column(column))
}

/// In a column that has a format, text which is no amount is a gap.
fn as_number<'a>(cell: CellRef<'a>, format: &NumberFormat, scratch: &'a mut String) -> CellRef<'a> {
    match cell {
        CellRef::Text(text) => format
            .digits(text.trim(), scratch)
            .map_or(CellRef::Null, CellRef::Number),
        other => other,
    }
}
